"""What an operator comes to their page for, in headless Chromium."""

import json
import signal

import pytest
from browser import PHONE
from launching import scripted_config, wait_until
from pages import HOSTILE, assert_whole_words, checked, poll_quickly, running_site, show, sign_in
from played_machines import PlayedMachines, ranked_config, run_all
from serving import Service
from standin import StandIn, faults
from stored_results import kernelbot_result

PASSED = kernelbot_result({"test": checked("pass")})
LATE_ANSWERS = """{
  const real = fetch;
  const pause = (url) => new Promise((resume) => setTimeout(resume, url.startsWith("v1/ROUTE") ? 300 : 0));
  fetch = (url, options) => pause(String(url)).then(() => real(url, options));
}"""
# The old page goes on polling while the new one loads.
SLOW_RELOAD = """navigation.addEventListener("navigate", (event) => {
  if (event.navigationType !== "reload" || window.isDue) return;
  event.preventDefault();
  setTimeout(() => { window.isDue = true; location.reload(); }, 600);
})"""


def wait_for_tasks(tab, *tasks):
    wait_until(lambda: tab.texts("#jobs tbody a") == list(tasks))


def test_an_admin_sees_why_a_private_job_failed(site, tab):
    failed = kernelbot_result({"test": checked("fail", passed=False, exit_code=112)})
    job = site.finished(failed | {"private_failure": f"test: wrong_answer\n{HOSTILE}\nseed 4711"}, mode="private")
    sign_in(tab, site.service.url, site.service.token)

    assert tab.innerText(f"#job-{job['id']} summary") == HOSTILE
    tab.click(f"#job-{job['id']} summary")
    assert "seed 4711" in tab.innerText(f"#job-{job['id']}")
    assert "4711" not in json.dumps(site.service.get(job["page_url"] + "job.json"))


def test_cancelling_a_users_jobs_takes_the_exact_name(site, tab):
    jobs = [site.submit(user=user)[0] for user in ("ada", "adam", "ada", "Ada")]
    sign_in(tab, site.service.url, site.service.token)
    tab.fill("[name=user]", "ada")
    tab.click("#cancel-user")
    tab.click("text=Cancel the jobs")

    tab.wait("#bulk-outcome:text-is('Cancelling 2 jobs of “ada”.')")
    assert [site.service.job(job)["cancel_requested"] for job in jobs] == [True, False, True, False]
    tab.fill("#bulk-user", "ad")
    tab.press("#bulk-user", "Enter")
    tab.wait("#bulk-outcome:has-text('Nothing was cancelled')")


def test_a_cancel_that_came_too_late_says_so(site, tab):
    job, run = site.submit(task="quick")
    sign_in(tab, site.service.url, site.service.token)
    tab.click(f"#job-{job['id']} button")
    site.end(run, PASSED)
    site.service.wait(job)
    tab.click("#confirm-yes")

    tab.wait("#confirm-problem:has-text('Too late: the job had already finished as “Passed”')")
    assert tab.texts("#confirm button:visible") == ["Close"]


def test_the_filters_find_any_case_a_machine_and_a_pasted_link(site, tab):
    first = site.finished(PASSED | {"machine": {"name": "rack-7"}}, task="Σίσυφος", user="Émile")
    second = site.finished(PASSED | {"machine": {"name": "rack-8"}}, task="other", user="emile")
    sign_in(tab, site.service.url, site.service.token)

    for field, text, task in (
        ("user", "émile", "Σίσυφος"),
        ("id", second["page_url"], "other"),
        ("task", "ΣΊΣΥΦΟΣ", "Σίσυφος"),
        ("task", f" {second['run']['html_url']}/job/5 ", "other"),
        ("id", first["page_url"] + "job.json", "Σίσυφος"),
        ("machine", "rack-8", "other"),
    ):
        tab.each("#filters input", "element.value = ''")
        tab.fill(f"[name={field}]", text)
        wait_for_tasks(tab, task)
    tab.click("#machines button:text-is('rack-7')")
    wait_for_tasks(tab, "Σίσυφος")
    assert [job["id"] for job in site.service.get("/v1/jobs?machine=rack-7")["jobs"]] == [first["id"]]
    assert site.service.get("/v1/jobs?machine=rack")["jobs"] == []


def test_the_next_person_finds_nothing_of_a_revoked_token(site, new_tab):
    root, bob = site.service.as_user("root", "admin"), site.service.as_user("bob")
    secret, _ = site.submit(task="not-for-bob", user="eve")
    with new_tab(site.service.url) as tab:
        poll_quickly(tab)
        tab.addInitScript(SLOW_RELOAD)
        sign_in(tab, site.service.url, root.token)
        tab.fill("[name=id]", secret["page_url"])
        wait_for_tasks(tab, "not-for-bob")
        assert tab.innerText("#caller") == "Signed in as root (admin)"

        site.service.request("DELETE", f"/v1/tokens/{root.token_id}")
        tab.wait("#refusal")
        assert "has been revoked" in tab.innerText("#refusal")
        left = tab.content() + tab.url() + tab.inputValue("[name=id]")
        assert [words for words in ("not-for-bob", secret["page_url"].split("/")[-2], "root") if words in left] == []
        sign_in(tab, site.service.url, root.token)
        tab.wait("#refusal:has-text('has been revoked')")

        tab.fill("#token", bob.token)
        tab.press("#token", "Enter")
        tab.wait("#jobs:has-text('There are no jobs.')")
        assert tab.innerText("#caller") == "Signed in as bob (own jobs only)"
        assert [part for part in ("#cancel-user", "#machines-card") if tab.isVisible(part)] == []


def test_both_pages_notice_a_frozen_service(site, new_tab):
    job, _ = site.submit()
    with new_tab(site.service.url) as board, new_tab(site.service.url) as page:
        for tab in (board, page):
            poll_quickly(tab)
        sign_in(board, site.service.url, site.service.token)
        show(page, job)
        for tab in (board, page):
            tab.wait("#connection.live")
        site.service.process.send_signal(signal.SIGSTOP)
        try:
            board.wait("#stale:has-text('does not answer')")
            # The request has not failed yet, which would take a minute.
            assert board.innerText("#jobs-problem") == ""
            page.wait("#connection.lost")
        finally:
            site.service.process.send_signal(signal.SIGCONT)
        board.wait("#stale:empty", "attached")
        page.wait("#connection.live")


def test_an_outage_with_many_jobs_waiting(new_tab, tmp_path):
    with running_site(tmp_path, "--runs-ahead", 2, "--allow-local") as site, new_tab(site.service.url) as tab:
        states = ({}, {"busy": True}, {"busy": True}, {"status": "offline"})
        site.github.runners = [{"labels": ["amdgpu-mi300-x86-64"], **state} for state in states]
        sent = [site.service.wait(site.submit(task=f"sent-{index}")[0], "queued") for index in range(2)]
        gpus = [gpu["name"] for gpu in site.service.get("/v1/gpus")["gpus"]]
        poll_quickly(tab)
        sign_in(tab, site.service.url, site.service.token)
        tab.wait("#machines-link:has-text('offline')")
        assert tab.rows("[aria-label=Runners]") == [["MI300", "1", "2", "1"]]

        site.github.inject("*", faults.answer(503, "Down for repairs"), times=None)
        config = scripted_config(task_name="waiting")
        waiting = [site.service.submit(config, gpu=gpu, user=f"u{n}") for n in range(8) for gpu in gpus]
        local = site.service.wait(site.service.submit(scripted_config(task_name="here"), local=True))
        tab.wait("#troubles:has-text('Down for repairs')")
        assert tab.innerText("#troubles").startswith("Jobs on GitHub cannot be carried out now")
        assert tab.innerText("#troubles").endswith("Local jobs still run.")
        first_on_cpu = next(job for job in waiting if job["gpu"] == "CPU")
        assert [site.service.job(job)["position"] for job in (*sent, first_on_cpu)] == [1, 2, 3]

        tab.wait(f"#job-{local['id']}")
        assert_whole_words(tab)
        tab.setViewportSize(PHONE)
        tab.evaluate("scrollTo(0, 0)")
        assert tab.evaluate("document.querySelector('#jobs tbody tr').getBoundingClientRect().top") < PHONE["height"]
        tab.fill("[name=gpu]", "local")
        wait_for_tasks(tab, "here")
        site.github.clear_faults()


@pytest.mark.parametrize("late", ["jobs", "queues", "machines"])
def test_back_returns_to_the_place_in_the_list(new_tab, tmp_path, late):
    with running_site(tmp_path, "--runs-ahead", 1) as site, new_tab(site.service.url) as tab:

        def wait_for_all_parts():
            for part in ("#jobs tbody tr", "#queues li", "#machines .empty"):
                tab.wait(part)

        tab.addInitScript(LATE_ANSWERS.replace("ROUTE", late))
        jobs = [site.service.submit(scripted_config(task_name=f"task-{index}")) for index in range(50)]
        row = f"#job-{jobs[2]['id']}"
        top_of_row = f"document.querySelector('{row}').getBoundingClientRect().top"
        sign_in(tab, site.service.url, site.service.token)
        wait_for_all_parts()
        tab.click("#older")
        tab.hover(f"{row} a")
        top = tab.evaluate(top_of_row)
        assert tab.evaluate("scrollY") > 0
        tab.click(f"{row} a")
        tab.wait("#summary")

        tab.back()
        wait_for_all_parts()
        assert abs(tab.evaluate(top_of_row) - top) < 2
        tab.back()
        tab.wait("#jobs a:text-is('task-49')")
        assert tab.innerText("#page-number") == "Page 1"


def test_both_pages_tell_of_a_slow_machine(new_tab, tmp_path):
    machines = PlayedMachines(off={"rack-3": 1.25})
    with (
        StandIn(tmp_path, machines) as github,
        Service(tmp_path, env=github.env) as service,
        new_tab(service.url) as tab,
    ):
        run_all(service, [ranked_config()] * 8)

        def run_once_and_then_wait(github, run):
            github.runner = lambda _github, _run: None
            machines(github, run)

        github.runner = run_once_and_then_wait
        job = service.submit(ranked_config(0, ["rack-3"]))
        show(tab, job)
        tab.wait("#summary:has-text('being measured again, in run 2')")
        told = ["Run 1 gave no score: the machine rack-3 was 25.0% slower than usual."]
        assert tab.texts("#summary .assurance") == told

        wait_until(lambda: len(github.runs) == 10)
        machines(github, github.runs[-1])
        tab.wait("#summary.good:has-text('The job was measured again.')")
        assert tab.innerText("main").count("25.0% slower") == 1
        assert tab.rows("#timeline")[0][0] == "Runs that gave no score"

        sign_in(tab, service.url, service.token)
        tab.wait("#machines-link:text-is('3 machines, 1 slow')")
        slow, *others = tab.rows("[aria-label=Machines]")
        assert [slow[0].split()[0], *slow[1:4], slow[6]] == ["rack-3", "Slow", "CPU", "80.0%", "1"]
        assert [row[1] for row in others] == ["OK", "OK"]
        assert "measured again" in tab.innerText(f"#job-{job['id']}")
        assert tab.audit() == []
        assert_whole_words(tab)
