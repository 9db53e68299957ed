"""The service's messages on Discord. The stand-in fails any test that pings, or breaks a limit on size or rate."""

import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from launching import scripted_config, wait_until
from runner_support import python_job
from serving import Service
from standin import StandIn, faults, result_json, scripted
from standin.discord import Discord
from standin.web import json_reply
from stored_results import kernelbot_result, stage, timed_result

WAITING = "Waiting for a runner"


@pytest.fixture
def discord():
    with Discord() as discord:
        yield discord


@pytest.fixture
def github(tmp_path):
    """Its runs stay queued until the test moves them."""
    with StandIn(tmp_path, lambda _github, _run: None) as github:
        yield github


@pytest.fixture
def service(tmp_path, github, discord):
    env = {**github.env, "KERNELPAD_DISCORD_WEBHOOK": discord.url + "?thread_id=77"}
    with Service(tmp_path, "--allow-local", env=env) as service:
        yield service
        assert discord.secret not in service.log


def finish(github, service, job, result=None):
    def runs():
        return [run for run in github.runs if run.inputs["run_id"] == job["id"]]

    wait_until(runs)
    runs()[0].upload("run-result", {"result.json": result or result_json()})
    runs()[0].finish()
    return service.wait(job)


def methods(discord):
    return [request.method for request in discord.requests]


def fields_of(embed):
    return {field["name"]: field["value"] for field in embed["fields"]}


def test_one_message_follows_a_job_within_its_thread(service, github, discord):
    job = service.submit(config=scripted_config(task_name="softmax"), gpu="NVIDIA", user="ada")
    wait_until(lambda: discord.titles == [WAITING] and github.runs)
    github.runs[0].start()
    wait_until(lambda: discord.titles == ["Running"])
    finish(github, service, job)
    wait_until(lambda: discord.titles == ["Passed"])

    assert methods(discord) == ["POST", "PATCH", "PATCH"]
    assert {request.query["thread_id"] for request in discord.requests} == {"77"}
    assert fields_of(discord.shown[0]) == {"Task": "`softmax`", "User": "`ada`", "GPU": "`NVIDIA`", "Mode": "`test`"}
    assert f"({job['page_url']})" in discord.shown[0]["description"]


@pytest.mark.parametrize("version", ["", "/v6"])
def test_discord_is_asked_for_the_version_that_counts_in_seconds(tmp_path, github, discord, version):
    with Service(tmp_path, env={**github.env, "KERNELPAD_DISCORD_WEBHOOK": discord.url.replace("/v10", version)}) as it:
        it.submit()
        wait_until(lambda: discord.titles == [WAITING])

    assert discord.requests[0].path.startswith("/api/v10/webhooks/")


def test_warnings_are_shown_once_and_as_text(service, github, discord):
    result = json.loads(result_json())
    result["warnings"] = ["@everyone isolation is landlock"]
    for run in result["runs"].values():
        run["warnings"] = ["GPU 0 was busy", "GPU 0 was busy"]
    finish(github, service, service.submit(), json.dumps(result))
    wait_until(lambda: discord.titles == ["Passed"])

    warnings = [line for line in discord.shown[0]["description"].splitlines() if line.startswith("⚠️")]
    assert warnings == ["⚠️ `@everyone isolation is landlock`", "⚠️ `GPU 0 was busy`"]


def test_an_unverified_score_is_flagged_and_a_private_one_without_the_reason(service, github, discord):
    warning = "the score is verified only to within a factor of 3.15: @everyone is busy"
    audit = {"status": "inconclusive", "reason": "@everyone is busy", "max_gain": 3.141}
    result = json.dumps(json.loads(result_json()) | {"audit": audit, "warnings": [warning]})
    finish(github, service, service.submit(), result)
    finish(github, service, service.submit(config=scripted_config(mode="private", benchmarks=[{"size": 1}])), result)
    wait_until(lambda: discord.titles == ["Passed", "Private job: passed"])

    public, private = (embed["description"] for embed in discord.shown)
    assert public.endswith(f"Audit: inconclusive `{warning}`")
    assert private == "⚠️ the score is not verified"


def test_the_ending_says_what_the_summary_says(service, github, discord):
    lines = {"test-count": "4", "test.0.status": "pass", "test.1.spec": "n: 2"}
    crashed = kernelbot_result({"test": stage(lines, passed=False, exit_code=-11)})
    variants = [{"name": "a", "verdict": "passed"}, {"name": "@b", "verdict": "timed_out", "reason": "it hung"}]
    sweep = scripted_config(mode="benchmark", benchmarks=[{"n": 1}], variants=[{"name": "a"}, {"name": "@b"}])
    finish(github, service, service.submit(), json.dumps(crashed))
    finish(github, service, service.submit(config=sweep), json.dumps(timed_result({}, variants=variants)))
    finish(github, service, service.submit(), json.dumps(timed_result({}, gate="slower")))
    wait_until(lambda: discord.titles == ["Crashed", "Partly passed", "Gate failed"])

    assert [embed["description"].splitlines()[1:] for embed in discord.shown] == [
        ["`the harness ended with code -11`", "Tests: 1 of 4 passed"],
        ["`1 of 2 variants failed`", "`@b`: Timed out `it hung`"],
        ["`a case is slower than in the base`"],
    ]
    assert [embed["color"] for embed in discord.shown] == [0xDA3633, 0xD29922, 0xDA3633]


def test_the_ending_has_timings_and_links_that_need_no_login(service, discord):
    config = python_job(mode="leaderboard", profile=True, benchmarks=[{"n": 1500}])
    job = service.wait(service.submit(config=config, local=True))
    wait_until(lambda: discord.titles == ["Passed"])

    [embed] = discord.shown
    profile = job["result"]["runs"]["profile.0"]
    links = dict(re.findall(r"\[(.+?)\]\((.+?)\)", embed["description"]))
    assert links == {"Job page": job["page_url"], "profile": profile["share_url"], "Perfetto": profile["perfetto_url"]}
    assert urllib.request.urlopen(links["profile"]).read(2) == b"PK"
    assert re.search(r"^\*\*1\.50.* ms\*\* `n: 1500`$", embed["description"], re.M)
    assert re.search(r"^Tests: (\d) of \1 passed$", embed["description"], re.M)
    assert "Score" in fields_of(embed)


def test_a_private_job_shows_only_its_verdict(service, github, discord):
    config = scripted_config(mode="private", task_name="softmax", benchmarks=[{"size": 1}])
    finish(github, service, service.submit(config=config, gpu="NVIDIA", user="ada"))
    wait_until(lambda: discord.shown)
    assert list(discord.messages.values()) == [[{"title": "Private job: passed", "color": discord.shown[0]["color"]}]]


def test_users_text_stays_text_and_within_the_limits(service, github, discord):
    text = "` @everyone <@1> [x](https://evil.test) **\n# " + "😀" * 50
    result = json.loads(result_json())
    stage = result["runs"].pop("test")
    stage["run"]["result"] = {"check": "pass", "benchmark-count": "300"}
    for index in range(300):
        stage["run"]["result"] |= {f"benchmark.{index}.spec": text * 20, f"benchmark.{index}.mean": "1500"}
    result |= {"runs": {"benchmark": stage}, "error": "😀" * 5000}
    job = service.submit(config=scripted_config(task_name=text), user=text)
    finish(github, service, job, json.dumps(result))
    wait_until(lambda: "and 290 more" in str(discord.shown))

    [embed] = discord.shown
    for shown in (embed["description"], fields_of(embed)["Task"], fields_of(embed)["User"]):
        assert "@everyone" in shown
        assert not re.search("[@<#`😀]|evil", re.sub("`[^`\n]+`", "", shown))


def test_a_rush_costs_one_request_a_job_and_endings_go_first(service, github, discord):
    discord.limit, discord.window = 25, 0.5
    discord.lasting_fault = discord.rate_limited(0.2)
    waiting = [service.submit() for _ in range(5)]
    wait_until(lambda: len(github.runs) == len(waiting))
    github.runner = scripted()
    for job in [service.submit() for _ in range(60)]:
        service.wait(job)
    discord.lasting_fault = None

    wait_until(lambda: len(discord.shown) == 65)
    assert discord.titles == ["Passed"] * 60 + [WAITING] * 5
    assert "PATCH" not in methods(discord)


def test_the_backlog_of_endings_is_bounded(tmp_path, github, discord):
    def submit_and_cancel(_):
        job = service.submit()
        service.request("POST", f"/v1/jobs/{job['id']}/cancel")

    discord.faults.append(discord.rate_limited(3600))
    github.runner = scripted(queued=None)
    with Service(tmp_path, "--dispatch-rate", 1, env={**github.env, **discord.env}) as service:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(submit_and_cancel, range(1010)))
        wait_until(lambda: service.log.count(" finished as ") == 1010)
        assert service.log.count("Discord: left out the end of job") == 10
        assert len(discord.requests) == 1
        service.kill()


def test_a_rate_limit_and_an_outage_are_waited_out(service, github, discord):
    discord.faults += [discord.rate_limited(1.3), faults.answer(502)]
    assert finish(github, service, service.submit())["verdict"] == "passed"
    wait_until(lambda: discord.titles == ["Passed"])
    assert "it answered 502" in service.log


@pytest.mark.parametrize("status, code", [(401, 50027), (404, 10015)])
def test_a_dead_webhook_is_given_up_and_harms_no_job(service, github, discord, status, code):
    discord.lasting_fault = lambda request, _: json_reply(status, {"message": request.path, "code": code})
    for _ in range(2):
        assert finish(github, service, service.submit())["verdict"] == "passed"
    service.stop()
    assert len(discord.requests) == 1
    assert f"deleted or wrong (it answered {status} with code {code})" in service.log


def test_a_deleted_message_stays_deleted_and_others_go_on(service, github, discord):
    job = service.submit()
    wait_until(lambda: discord.shown)
    discord.messages.clear()
    finish(github, service, job)
    finish(github, service, service.submit(config=scripted_config(task_name="next")))
    service.stop()
    assert [(embed["title"], fields_of(embed)["Task"]) for embed in discord.shown] == [("Passed", "`next`")]


def test_a_restart_edits_the_same_message_and_sends_what_was_waiting(service, github, discord):
    first = service.submit()
    wait_until(lambda: discord.shown)
    discord.lasting_fault = faults.answer(503, headers={"Retry-After": 300})
    finish(github, service, service.submit())
    service.stop()
    discord.lasting_fault = None
    service.start()
    wait_until(lambda: discord.titles == [WAITING, "Passed"])

    service.kill()
    service.start()
    finish(github, service, first)
    service.stop()
    assert discord.titles == ["Passed", "Passed"]


def test_a_lost_answer_repeats_an_edit_but_no_post(service, github, discord):
    job = service.submit()
    wait_until(lambda: discord.shown)
    discord.faults.append(faults.hang_up)
    finish(github, service, job)
    wait_until(lambda: discord.titles == ["Passed"])

    discord.faults.append(faults.answer_after_acting(0))
    private = scripted_config(mode="private", benchmarks=[{"size": 1}])
    finish(github, service, service.submit(config=private))
    service.stop()
    service.start()
    service.stop()
    assert methods(discord) == ["POST", "PATCH", "PATCH", "POST"]


def test_after_a_lost_post_only_the_ending_is_sent(service, github, discord):
    discord.faults.append(faults.answer_after_acting(0))
    job = service.submit()
    wait_until(lambda: discord.shown and github.runs)
    github.runs[0].start()
    service.wait(job, "running")
    finish(github, service, job)
    service.stop()
    assert (discord.titles, methods(discord)) == ([WAITING, "Passed"], ["POST", "POST"])


@pytest.mark.parametrize("url", ["http://discord.invalid/api/webhooks/1/hush", "webhooks/1/hush"])
def test_a_url_that_is_not_https_is_refused_without_showing_it(kernelpad, url):
    arguments = ["serve", "--data", "data", "--listen", "127.0.0.1:0", "--allow-local"]
    done = kernelpad(*arguments, env={"KERNELPAD_DISCORD_WEBHOOK": url}, expect=2)
    assert "the Discord webhook is no https URL" in done.stderr
    assert "hush" not in done.stdout + done.stderr
