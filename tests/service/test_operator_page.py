"""The operator's page of the real service, and what both pages share, in headless Chromium."""

import urllib.parse
from pathlib import Path

from browser import Tab
from launching import scripted_config, wait_until
from pages import (
    NewTab,
    Site,
    assert_quiet,
    assert_whole_words,
    full_result,
    poll_quickly,
    running_site,
    show,
    sign_in,
)
from serving import Service


def test_both_pages_work_under_a_path_prefix(site, new_tab):
    job, _ = site.submit()
    root = site.service.url + "/kernels"
    with new_tab(root, prefix="/kernels") as tab:
        tab.goto(root + urllib.parse.urlsplit(job["page_url"]).path)
        tab.wait("#connection:text-is('Live')")
        sign_in(tab, root, site.service.token)
        tab.wait("#jobs tbody tr")
        assert_quiet(tab, site.service)


def test_assets_are_sent_again_only_when_they_have_changed(site):
    first = site.service.request("GET", "/assets/job/main.js")
    again = site.service.request("GET", "/assets/job/main.js", headers={"If-None-Match": first.headers["ETag"]})
    other = site.service.request("GET", "/assets/dom.js", headers={"If-None-Match": first.headers["ETag"]})
    assert [(answer.status, bool(answer.body)) for answer in (first, again, other)] == [
        (200, True),
        (304, False),
        (200, True),
    ]
    assert site.service.request("GET", "/assets/job.html").status == 404


def test_the_operator_needs_the_token_and_only_the_tab_keeps_it(site, new_tab):
    site.submit()
    with new_tab(site.service.url) as tab:
        sign_in(tab, site.service.url, "not-the-token")
        tab.wait("text=does not accept that token")
        assert not tab.isVisible("#board")
        assert tab.evaluate("sessionStorage.length") == 0

        sign_in(tab, site.service.url, site.service.token)
        tab.wait("#jobs tbody tr")
        tab.goto(site.service.url + "/")
        tab.wait("#jobs tbody tr")
        assert tab.evaluate("[Object.values(sessionStorage), localStorage.length, document.cookie]") == [
            [site.service.token],
            0,
            "",
        ]

        tab.click("text=Sign out")
        tab.wait("#token")
        assert tab.evaluate("sessionStorage.length") == 0
        assert_quiet(tab, site.service, expected_error="401")


def test_the_operator_pages_filters_and_cancels(new_tab, tmp_path):
    with running_site(tmp_path) as site, new_tab(site.service.url) as tab:
        configs = [scripted_config(task_name=f"task-{index}") for index in range(27)]
        jobs = [site.service.submit(config, user="a b+c" if index < 2 else "d") for index, config in enumerate(configs)]
        wait_until(lambda: len(site.github.runs) == len(jobs))
        poll_quickly(tab)
        sign_in(tab, site.service.url, site.service.token)

        def wait_for_tasks(indices):
            wait_until(lambda: tab.texts("#jobs tbody a") == [f"task-{index}" for index in indices])

        wait_for_tasks(range(26, 1, -1))
        tab.wait("#queues li")
        assert tab.texts("#queues li:has(h3:text-is('CPU')) dd")[:2] == ["27", "0"]
        assert tab.audit() == []
        tab.click("#older")
        wait_for_tasks([1, 0])
        assert tab.isDisabled("#older")
        assert tab.each("#jobs tbody a", "element.href") == [jobs[1]["page_url"], jobs[0]["page_url"]]
        tab.click("#newer")
        wait_for_tasks(range(26, 1, -1))

        tab.fill("[name=user]", "a b+c")
        wait_for_tasks([1, 0])
        site.service.wait(jobs[1], "queued")
        tab.focus("text=task-1")
        site.submit(task="task-27", user="a b+c")
        wait_for_tasks([27, 1, 0])
        assert tab.evaluate("document.activeElement.innerText") == "task-1"

        for task, answer in (("task-0", "Keep it"), ("task-1", "Cancel the job")):
            tab.click(f"tr:has-text('{task}') button")
            tab.click(f"dialog >> text={answer}")
        assert site.service.wait(jobs[1])["verdict"] == "cancelled"
        assert not site.service.job(jobs[0])["cancel_requested"]
        tab.selectOption("[name=verdict]", "cancelled")
        wait_for_tasks([1])
        tab.goto(tab.url())
        wait_for_tasks([1])
        assert_quiet(tab, site.service)

        site.service.stop()
        tab.wait("#jobs-problem:has-text('cannot be reached')")
        site.service.start()
        tab.wait("#jobs-problem:empty", "attached")


def test_a_local_job_has_a_queue_and_plain_names(new_tab: NewTab, tmp_path: Path) -> None:
    config = scripted_config(
        mode="profile", benchmarks=[{"size": 1}], sources={"eval.py": "import time; time.sleep(99)"}
    )
    with Service(tmp_path, "--allow-local") as service, new_tab(service.url) as tab:
        jobs = [service.submit(config, local=True) for _ in range(2)]
        show(tab, jobs[0])
        tab.wait("#summary:has-text('Running the profile of benchmark 0.')")
        sign_in(tab, service.url, service.token)
        tab.wait("#queues li")
        assert tab.texts("#queues li :is(h3, dd)") == ["This machine", "1", "1", "0"]
        tab.wait("#jobs tbody tr:has-text('number 1 in line')")
        assert "An accepted job is stored, and waits here to be dispatched" in tab.innerText("main")
        for job in reversed(jobs):
            service.request("POST", f"/v1/jobs/{job['id']}/cancel")


def test_the_operator_is_told_of_a_refused_token_and_the_tiles_keep_up(new_tab: NewTab, tmp_path: Path) -> None:
    with running_site(tmp_path) as site, new_tab(site.service.url) as tab:
        sign_in(tab, site.service.url, site.service.token)
        tab.wait("#queues:has-text('No jobs for')")
        site.submit()
        tab.wait("#queues li:has(h3:text-is('CPU')) dd:text-is('1')")
        site.github.tokens = {"renewed"}
        tab.wait("#troubles:has-text('GitHub refuses the token')")
        assert tab.audit() == []

        asked = [url.split("?")[0].rpartition("/v1/")[2] for url in tab.log()["requests"]]
        assert asked.count("queues") >= asked.count("jobs") - 3


def test_a_cancel_that_was_sent_cannot_be_taken_back(site: Site, tab: Tab) -> None:
    job, _ = site.submit(task="doomed")
    sign_in(tab, site.service.url, site.service.token)
    tab.click("tr:has-text('doomed') button")
    click = "document.querySelector('#confirm-yes').click() ?? document.querySelector('#confirm-no').disabled"
    assert tab.evaluate(click) is True
    assert site.service.wait(job)["verdict"] == "cancelled"
    tab.wait("dialog", "hidden")
    assert not tab.isDisabled("#confirm-no")


def test_paging_keeps_its_place_and_filters_take_a_part_or_an_id(new_tab: NewTab, tmp_path: Path) -> None:
    with running_site(tmp_path, "--runs-ahead", 1) as site, new_tab(site.service.url) as tab:
        jobs = [
            site.service.submit(scripted_config(task_name=f"Task-{index}"), user=f"u{index}") for index in range(55)
        ]

        def wait_for_tasks(*indices: int) -> None:
            wait_until(lambda: tab.texts("#jobs tbody a") == [f"Task-{index}" for index in indices])

        sign_in(tab, site.service.url, site.service.token)
        wait_for_tasks(*range(54, 29, -1))
        tab.click("#older")
        wait_for_tasks(*range(29, 4, -1))
        assert tab.evaluate("document.querySelector('#jobs tbody tr').getBoundingClientRect().top") >= 0
        site.service.submit()
        tab.goto(tab.url())
        wait_for_tasks(*range(29, 4, -1))
        assert tab.innerText("#page-number") == "Page 2"

        tab.fill("[name=task]", "task-5")
        wait_for_tasks(54, 53, 52, 51, 50, 5)
        tab.fill("[name=id]", jobs[52]["id"][:8])
        wait_for_tasks(52)


def test_no_word_breaks_in_the_middle(site: Site, tab: Tab) -> None:
    result = full_result(lambda label: f"{label} misconfiguration unrecoverable")
    job = site.finished(result, mode="leaderboard", task="matrix multiplication", user="Konstantinopoulo", gpu="MI300")

    show(tab, job)
    assert_whole_words(tab)
    sign_in(tab, site.service.url, site.service.token)
    tab.fill("[name=id]", job["id"])
    wait_until(lambda: len(tab.rows("#jobs")) == 1)
    tab.wait("#queues > *")
    assert_whole_words(tab)
