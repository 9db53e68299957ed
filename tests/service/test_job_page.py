"""The job page of the real service, in headless Chromium."""

import gzip
import hashlib
import json
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from browser import Tab, ask_perfetto, serve_perfetto
from launching import scripted_config
from pages import (
    BUILT,
    HOSTILE,
    NewTab,
    Site,
    assert_fits_a_phone,
    assert_quiet,
    checked,
    full_result,
    poll_quickly,
    running_site,
    show,
    sign_in,
)
from serving import Service
from standin import faults
from stored_results import benchmark_lines, kernelbot_result, stage, store, timed_result
from support import EXAMPLES


def wait_for_state(tab, word):
    tab.wait(f"#summary h2:text-is('{word}')")


def test_the_page_follows_a_job_through_a_restart(new_tab, tmp_path):
    with running_site(tmp_path) as site, new_tab(site.service.url) as tab:
        job, run = site.submit()
        show(tab, job)
        wait_for_state(tab, "Queued")
        tab.wait("#connection:text-is('Live')")
        run.start()
        wait_for_state(tab, "Running")
        assert tab.title() == "Running · add · kernelpad"
        assert tab.audit() == []

        site.service.kill()
        tab.wait("#connection:has-text('Reconnecting')")
        site.service.start()
        tab.wait("#connection:text-is('Live')")
        assert tab.innerText("#summary h2") == "Running"

        site.end(run, kernelbot_result({"test": checked("pass", "pass")}))
        wait_for_state(tab, "Passed")
        assert tab.innerText("#tests .badge") == "2 of 2 passed"
        assert tab.innerText("#connection") == ""
        assert tab.log()["requests"].count(job["page_url"]) == 1
        assert_quiet(tab, site.service, expected_error="net::ERR_")


def test_a_real_job_is_shown_and_its_trace_opens_in_perfetto(new_tab, kernelpad, tmp_path):
    packed = kernelpad("pack", EXAMPLES / "prefix-sum-python", "--mode", "benchmark", "--profile", "--benchmark", 0)
    with (
        serve_perfetto() as ui,
        Service(tmp_path, "--allow-local", "--perfetto-ui", ui) as service,
        new_tab(service.url, ui) as tab,
    ):
        job = service.wait(service.submit(json.loads(packed.stdout), local=True))
        runs = job["result"]["runs"]
        show(tab, job)

        (tmp_path / "result.json").write_text(json.dumps(job["result"]))
        spec, _chart, mean = tab.rows("#stage-benchmark")[0][:3]
        report = " ".join(kernelpad("report", "result.json", expect=0).stdout.split())
        assert f"{spec} {mean}" in report
        assert [row[0] for row in tab.rows("#timeline")][-2:] == ["Benchmarks", "Profile of benchmark 0"]
        assert job["result"]["machine"]["name"] in tab.innerText("#summary")
        assert str(tmp_path) not in json.dumps([job, service.get(job["page_url"] + "job.json")])
        assert runs["profile.0"]["trace_id"] in tab.innerText("#profiles")
        assert tab.each("#artifacts a", "element.href") == []
        assert tab.each("a[download]", "element.href") == [runs["profile.0"][key] for key in ("share_url", "trace_url")]

        query = "select count(*) from slice"
        handed = ask_perfetto(tab.popup("click", "text=Open in Perfetto"), slices=query)
        tab.wait("text=Perfetto has the trace")
        assert_quiet(tab, service)

        tab.goto(tab.getAttribute("text=Perfetto link", "href"))
        assert tab.url() == runs["profile.0"]["perfetto_url"]
        assert ask_perfetto(tab, slices=query) == handed
        assert int(handed["slices"]) > 0


BROKEN = {**stage({}), "run": None, "compilation": BUILT | {"success": False, "stderr": "a.cu(3): error: no \x1b[1mx"}}
NO_DEVICE = {"verdict": "no_device", "reason": "this machine has no CUDA device"}
NOT_A_NUMBER = stage(benchmark_lines({"size: 1": float("nan")})) | {"verdict": "invalid_result"}


@pytest.mark.parametrize(
    ("runs", "verdict", "cards", "words"),
    [
        (
            {"test": checked(*["pass"] * 30, "fail", passed=False, exit_code=112)},
            "Wrong answer",
            ["Tests"],
            ["30 of 31 passed", "size: 30", "2 wrong values\nfirst at [7]"],
        ),
        ({"test": BROKEN}, "Compile error", ["Build"], ["a.cu(3): error: no x"]),
        (
            {"test": checked("pass", "", passed=False, exit_code=-11, stderr="Segmentation fault")},
            "Crashed",
            ["Tests"],
            ["Did not finish", "the harness ended with code -11", "Segmentation fault"],
        ),
        ({"test": checked("", passed=False, exit_code=114)}, "Timed out", ["Tests"], ["0 of 1 passed"]),
        ({"benchmark": NOT_A_NUMBER}, "Invalid result", ["Benchmarks"], ["No usable timing"]),
        (
            {"test": BROKEN | {"compilation": BUILT} | NO_DEVICE},
            "No device",
            ["Build"],
            ["this machine has no CUDA device", "Compiled"],
        ),
    ],
)
def test_each_failure_is_explained(site, tab, runs, verdict, cards, words):
    show(tab, site.finished(kernelbot_result(runs)))

    assert tab.texts("h2") == [verdict, *cards, "Where the time went", "Machine", "Artifacts"]
    text = tab.innerText("main")
    assert [word for word in words if word not in text] == []
    assert [word for word in ("undefined", "null", "NaN") if word in text] == []
    assert_fits_a_phone(tab)


def test_a_job_without_runs_says_why(site, tab):
    (lost, run), (cancelled, _) = site.submit(), site.submit()
    run.finish("failure")
    site.service.request("POST", f"/v1/jobs/{cancelled['id']}/cancel")

    for job, verdict in ((lost, "Error"), (cancelled, "Cancelled")):
        job = site.service.wait(job)
        show(tab, job)
        assert tab.texts("h2") == [verdict, "Where the time went"]
        assert tab.innerText(".reason").startswith(job["result"]["error"].splitlines()[0])


def test_the_chart_puts_each_mark_where_its_axis_says(site, tab):
    means = {f"size: {index}": 1000 * 10 ** (index % 4) for index in range(300)}
    show(tab, site.finished(timed_result(means, err=100), mode="benchmark"))

    def drawn(kind):
        """The ends of each such mark, as parts of the way from the first tick to the last."""
        ticks = tab.each(".axis span", "element.getBoundingClientRect().x")
        boxes = tab.each(f".timings td .{kind}", "element.getBoundingClientRect().toJSON()")[:4]
        return [[(box[end] - ticks[0]) / (ticks[-1] - ticks[0]) for end in ("left", "right")] for box in boxes]

    def centres():
        return pytest.approx([sum(ends) / 2 for ends in drawn("mean")], abs=0.01)

    assert tab.rows(".timings")[0] == ["size: 0", "", "1.00 ± 0.10 µs", "1.00 µs", "2.00 µs", "100"]
    assert tab.texts(".axis span") == ["1 µs", "10 µs", "100 µs", "1 ms", "10 ms"]
    assert centres() == [0, 0.25, 0.5, 0.75]
    assert len(tab.rows(".timings")) == 20
    tab.click("text=Show all 300")
    assert [row[0] for row in tab.rows(".timings")] == list(means)

    tab.check("role=radio[name='Relative']")
    assert tab.texts(".axis span") == ["\N{MINUS SIGN}20%", "\N{MINUS SIGN}10%", "mean", "+10%", "+20%"]
    assert drawn("error")[0] == pytest.approx([0.25, 0.75], abs=0.01)

    tab.check("role=radio[name='Linear']")
    assert tab.texts(".axis span") == ["0", "500 µs", "1 ms", "1.5 ms"]
    assert_fits_a_phone(tab)
    assert centres() == [0, 0.01 / 1.5, 0.1 / 1.5, 1 / 1.5]


def test_the_time_is_accounted_for_when_the_runners_clock_is_off(site, tab):
    test = checked("pass") | {"start": "2026-01-20T07:59:00", "end": "2026-01-20T07:59:12", "compilation": BUILT}
    benchmark = stage(benchmark_lines({"size: 1": 5})) | {"start": "2026-01-20T07:59:12", "end": "2026-01-20T08:00:42"}
    show(tab, site.finished(kernelbot_result({"test": test, "benchmark": benchmark})))

    *waits, build, tests, benchmarks = [(row[0], row[2]) for row in tab.rows("#timeline")]
    assert [build, tests, benchmarks] == [("Build", "10.5 s"), ("Tests", "1.5 s"), ("Benchmarks", "1 min 30 s")]
    assert [name for name, _ in waits] == ["Waiting for dispatch", "Queue, set-up and delivery"]
    assert [time for _, time in waits if " h " in time] == []


def test_a_gpu_profile_has_its_tables(site, tab):
    show(tab, site.finished(full_result(str)))

    assert tab.texts("#summary dd")[0] == "1.50 µs"
    assert tab.rows("[aria-label=Kernels]") == [
        ["softmax<256>", "75.0%", "6.00 µs", "4", "1.50 µs", "8\N{MULTIPLICATION SIGN}2\N{MULTIPLICATION SIGN}1", "32"],
        ["kernel", "25.0%", "2.00 µs", "1", "2.00 µs", "", ""],
    ]
    assert tab.rows("[aria-label^=Nsight]") == [["softmax<256>", "1.60 µs", "88.4%"]]
    assert tab.rows("#build") == [["resource", "255", "4 KiB", "48 B", "64 B"]]
    assert "need a login" in tab.innerText("#artifacts")
    assert tab.audit() == []


def test_hostile_text_stays_text_in_every_field(site, tab):
    planted = []

    def text(label):
        planted.append(f"{label} {HOSTILE}{'W' * 150}")
        return planted[-1]

    job = site.finished(full_result(text), task=text("task"), user=text("user"))
    show(tab, job)
    tab.each("details", "element.open = true")
    shown = tab.innerText("main")
    assert [one.split(" <")[0] for one in planted if one not in shown] == ["block"]
    assert tab.each("main :is(img, script)", "element.outerHTML") == []
    assert set(tab.each("a", "element.origin")) == {site.service.url, "https://github.test"}
    assert_fits_a_phone(tab)

    sign_in(tab, site.service.url, site.service.token)
    tab.wait("#jobs tbody tr")
    assert tab.rows("#jobs")[0][:3] == [f"{job['task']} {job['id'][:8]}", "Passed", job["user"]]
    assert tab.each("main :is(img, script)", "element.outerHTML") == []
    assert_fits_a_phone(tab)


def test_the_browser_refuses_markup_from_a_string(site, new_tab):
    with new_tab(site.service.url) as tab:
        for url in (site.submit()[0]["page_url"], site.service.url + "/"):
            tab.goto(url)
            with pytest.raises(AssertionError, match="TrustedHTML"):
                tab.evaluate("document.body.innerHTML = '<b>text</b>'")


def test_a_private_job_shows_only_its_verdict(site, tab):
    job, run = site.submit(mode="private", task="secret-task", user="secret-user")
    show(tab, job)
    wait_for_state(tab, "Queued")
    site.end(run, full_result(lambda label: f"secret {label}"))
    wait_for_state(tab, "Passed")

    lines = ["Private job", "Only the verdict is shown", "Passed", "Every stage passed."]
    assert [line for line in tab.innerText("main").splitlines() if line] == lines
    assert "secret" not in tab.content()


def test_an_unknown_link_has_a_page_of_its_own(site, new_tab):
    with new_tab(site.service.url) as tab:
        assert tab.goto(f"{site.service.url}/s/{'0' * 32}/") == 404
        assert "expired" in tab.innerText("main")
        assert len(tab.log()["errors"]) == 1


TRACEBACK = (
    'Traceback (most recent call last):\n  File "submission.py", line 3, in run\n    1 / 0\nZeroDivisionError: no\n'
)


def profiled(index: int, **outcome: object) -> dict[str, object]:
    profile = {"profiler": "Nsight-Compute", "trace": "", "download_url": None}
    return stage(benchmark_lines({f"size: {index}": 5}), **outcome) | {"profile": profile}


def test_a_profile_that_crashed_leads_the_page_of_a_job_that_passed(site: Site, tab: Tab) -> None:
    runs = {f"profile.{index}": profiled(index) for index in range(8)}
    runs["profile.7"] = profiled(7, passed=False, exit_code=1, stdout="chatter\n" * 300, stderr=TRACEBACK)
    result = kernelbot_result({"benchmark": stage(benchmark_lines({"size: 1": 5})), **runs}) | {"verdict": "passed"}
    show(tab, site.finished(result, mode="benchmark"))

    assert "The profile of benchmark 7 failed (crashed)." in tab.innerText("#summary")
    assert tab.texts("h2")[:3] == ["Partly passed", "Profiles", "Benchmarks"]
    assert tab.texts("#profiles h3")[0] == "Profile of benchmark 7 size: 7"
    assert [words for words in ("Every stage", "profile.7") if words in tab.innerText("main")] == []


def test_an_exception_comes_before_what_was_printed(site: Site, tab: Tab) -> None:
    crashed = checked("", passed=False, exit_code=1, stdout="chatter\n" * 300, stderr="chatter\n" * 300 + TRACEBACK)
    show(tab, site.finished(kernelbot_result({"test": crashed})))

    assert tab.innerText("#summary .reason") == "ZeroDivisionError: no"
    assert TRACEBACK.strip() in tab.innerText("#tests")
    assert "chatter" not in tab.innerText("main")


def test_a_result_of_kernelbots_runner_gets_its_submission_and_its_rates(site, tab):
    keys = {"sources": {"eval.py": "", "k.py": "text"}, "submission": "k.py", "work": [{"bytes": 4000}]}
    job, run = site.submit(mode="benchmark", keys=keys)
    # By now the service has freed the job's sources.
    site.service.wait(job, "queued")
    site.end(run, kernelbot_result({"benchmark": stage(benchmark_lines({"size: 1": 8000}))}))
    job = site.service.wait(job)
    show(tab, job)

    assert job["result"]["submission"] == {"name": "k.py", "sha256": hashlib.sha256(b"text").hexdigest()}
    assert tab.rows(".timings")[0][-1] == "0.5 GB/s"


def test_rates_are_shown_as_in_the_terminal(site, tab, kernelpad, tmp_path):
    result = timed_result({"size: 1": 8000, "size: 2": 3, "size: 3": 5})
    work = [{"index": 0, "bytes": 4000, "flops": 3e6}, {"index": 1, "bytes": 4000, "flops": 2.9999}]
    result["runs"]["benchmark"]["cases"] = work
    show(tab, site.finished(result, mode="benchmark"))

    rates = [row[-2:] for row in tab.rows(".timings")]
    assert rates == [["0.5 GB/s", "375 GFLOP/s"], ["1333 GB/s", "1 GFLOP/s"], ["", ""]]
    report = " ".join(kernelpad("report", store(tmp_path / "result.json", result), expect=0).stdout.split())
    assert [row for row in rates if " ".join(row) not in report] == []
    assert_fits_a_phone(tab)


def test_a_result_too_large_for_the_page_keeps_its_outcome(site):
    result = timed_result({"size: 1": 2000}, gate="slower", warnings=["x" * (5 << 20)])
    shown = site.service.get(site.finished(result, mode="benchmark")["page_url"] + "job.json")["result"]

    assert shown["warnings"] == ["the rest of the result is too large for this page"]
    assert shown["summary"]["outcome"] == "gate_failed"


def test_the_page_rounds_as_the_terminal_does(
    site: Site, tab: Tab, kernelpad: Callable[..., CompletedProcess[str]], tmp_path: Path
) -> None:
    means = [1125, 1375, 12_250, 122_500, 123_500, 9997, 99_970, 1005]
    for err in (0, 125, 2500):
        result = timed_result({f"size: {index}": mean for index, mean in enumerate(means)}, err=err)
        show(tab, site.finished(result, mode="benchmark"))
        (tmp_path / "result.json").write_text(json.dumps(result))
        report = " ".join(kernelpad("report", "result.json", expect=0).stdout.split())
        shown = [f"{row[0]} {row[2]}" for row in tab.rows(".timings")]
        assert (len(shown), [row for row in shown if row not in report]) == (len(means), [])


def test_the_profiles_links_follow_the_public_url_and_go_with_the_profile(new_tab: NewTab, tmp_path: Path) -> None:
    with running_site(tmp_path, "--public-url", "https://old.test") as site, new_tab(site.service.url) as tab:
        job, run = site.submit(mode="profile")
        run.upload("profile-data", {"profile.0/trace.json.gz": gzip.compress(b'{"traceEvents": []}')})
        site.end(run, kernelbot_result({"profile.0": profiled(0)}))
        trace = site.service.wait(job)["result"]["runs"]["profile.0"]["trace_url"]
        site.service.stop()
        site.service.flags += ["--public-url", "https://new.test"]
        site.service.start()
        page = {"page_url": job["page_url"].replace("https://old.test", site.service.url)}
        show(tab, page)
        link = urllib.parse.unquote(tab.getAttribute("text=Perfetto link", "href"))
        assert link.endswith("#!/?url=" + trace.replace("old.test", "new.test"))

        assert site.service.request("DELETE", "/v1/traces/" + trace.split("/")[-2]).status == 204
        show(tab, page)
        assert tab.texts("#profiles :is(a, button)") == ["Download (needs a GitHub login)"]


def test_a_waiting_job_shows_its_position_and_an_outage(new_tab: NewTab, tmp_path: Path) -> None:
    with running_site(tmp_path, "--runs-ahead", 1) as site, new_tab(site.service.url) as tab:
        site.submit()
        ahead, job = site.service.submit(), site.service.submit()
        poll_quickly(tab)
        show(tab, job)
        tab.wait("#summary:has-text('number 3 in line')")
        site.service.request("POST", f"/v1/jobs/{ahead['id']}/cancel")
        tab.wait("#summary:has-text('number 2 in line')")

        site.github.inject("*", faults.answer(503, "Down for repairs"), times=None)
        tab.wait("#summary .warnings:has-text('Down for repairs')")
        site.github.clear_faults()
        tab.wait("#summary .warnings", "detached")
        assert_quiet(tab, site.service)


def test_a_deleted_job_is_not_called_expired(site: Site, new_tab: NewTab) -> None:
    job = site.finished(kernelbot_result({"test": checked("pass")}))
    assert site.service.request("DELETE", f"/v1/jobs/{job['id']}").status == 204
    with new_tab(site.service.url) as tab:
        assert tab.goto(job["page_url"]) == 404
        assert "was deleted" in tab.innerText("main") and "expired" not in tab.innerText("main")
    assert "expired" not in site.service.request("GET", job["page_url"] + "job.json").body.decode()


def test_a_local_job_shows_no_path_and_its_page_says_how_to_fetch_its_listings(new_tab, kernelpad, tmp_path):
    sleeper = scripted_config(sources={"eval.py": "import time; time.sleep(99)"})
    listed = scripted_config(lang="cpp", mode="compile", sources={"a.cpp": "int main() {}"}, emit=["asm"])
    with Service(tmp_path, "--allow-local") as service, new_tab(service.url) as tab:
        cancelled = service.wait(service.submit(sleeper, local=True), "running")
        service.request("POST", f"/v1/jobs/{cancelled['id']}/cancel")
        built = service.wait(service.submit(listed, local=True))
        for job in (service.wait(cancelled), built):
            for path in (f"/v1/jobs/{job['id']}/events", job["page_url"] + "events"):
                told = service.request("GET", path).body.decode()
                assert [words for words in ("file:", str(tmp_path)) if words in told] == []

        show(tab, cancelled)
        assert tab.innerText("#summary .reason") == f"cancelled on request; run {cancelled['run']['id']} was cancelled"
        show(tab, built)
        kernelpad(*tab.innerText("#artifacts pre").split()[1:], "--dir", "out", env=service.env, expect=0)
        assert ["main" in listing.read_text() for listing in (tmp_path / "out").rglob("*.asm")] == [True]
