"""For tests of the service's pages in a browser."""

import base64
import contextlib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager

from browser import PHONE, Tab
from launching import scripted_config, wait_until
from serving import Service
from standin import StandIn
from stored_results import benchmark_lines, kernelbot_result, stage

HOSTILE = """<img src=/planted onerror="alert(1)"></pre><script>alert(2)</script>&lt;"""
NewTab = Callable[..., AbstractContextManager[Tab]]
BUILT = {"nvcc_found": True, "success": True, "command": "nvcc eval.cu", "stdout": "", "stderr": "", "exit_code": 0}


class Site:
    """A service whose runs wait until the test ends them."""

    def __init__(self, github, service):
        self.github, self.service = github, service

    def submit(self, mode="test", task="add", keys=(), **fields):
        """Gives the job and its run."""
        known = len(self.github.runs)
        config = scripted_config(mode=mode, task_name=task, benchmarks=[{"size": 1}], **dict(keys))
        job = self.service.submit(config, **fields)
        wait_until(lambda: len(self.github.runs) > known)
        return job, self.github.runs[known]

    def end(self, run, result):
        run.upload("run-result", {"result.json": json.dumps(result)})
        run.finish()

    def finished(self, result, **fields):
        job, run = self.submit(**fields)
        self.end(run, result)
        return self.service.wait(job)


@contextlib.contextmanager
def running_site(folder, *flags):
    def waits(_github, run):
        run.cancelled.wait()
        run.finish("cancelled")

    with StandIn(folder, waits) as github, Service(folder, *flags, env=github.env) as service:
        yield Site(github, service)


def assert_quiet(tab, service, expected_error=None):
    log = tab.log()
    assert [url for url in log["requests"] if not url.startswith(service.url + "/") or service.token in url] == []
    assert [error for error in log["errors"] if not (expected_error and expected_error in error)] == []


def assert_fits_a_phone(tab):
    tab.setViewportSize(PHONE)
    assert set(tab.each("html, .card, .table", "element.scrollWidth - element.clientWidth")) == {0}


# Those of 16 characters or fewer, which any column of a phone has room for.
BROKEN_WORDS = """(() => {
  const broken = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    for (const { 0: word, index } of node.data.matchAll(/\\b\\w{2,16}\\b/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      const lines = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
      if (lines.size > 1 && !node.parentElement.closest(".unseen, thead")) broken.push(word);
    }
  }
  return broken;
})()"""


def assert_whole_words(tab):
    """Checks phones, a tablet and desktops."""
    for width in (320, 360, 414, 768, 1024, 1400):
        tab.setViewportSize(PHONE | {"width": width})
        assert (width, tab.evaluate(BROKEN_WORDS)) == (width, [])
        assert (width, set(tab.each("html, .card, .table", "element.scrollWidth - element.clientWidth"))) == (
            width,
            {0},
        )


def poll_quickly(tab):
    """The pages poll every 2 or 4 seconds. Those that the tab opens from now on do so ten times as often."""
    tab.addInitScript("""for (const name of ["setTimeout", "setInterval"]) {
      const real = window[name];
      window[name] = (poll, ms, ...rest) => real(poll, ms === 2000 || ms === 4000 ? ms / 10 : ms, ...rest);
    }""")


def show(tab, job):
    tab.goto(job["page_url"])
    tab.wait("#summary")


def sign_in(tab, url, token):
    tab.goto(url + "/")
    tab.fill("#token", token)
    tab.press("#token", "Enter")


def checked(*statuses, **outcome):
    lines = {"test-count": str(len(statuses))}
    for index, status in enumerate(statuses):
        lines[f"test.{index}.spec"] = f"size: {index}"
        if status:
            lines[f"test.{index}.status"] = status
        if status == "fail":
            lines[f"test.{index}.error"] = "2 wrong values\\nfirst at [7]"
    return stage(lines | {"check": "pass" if set(statuses) == {"pass"} else "fail"}, **outcome)


def full_result(text):
    """A result that fills every card. text(label) gives each string that a submission or a task can choose."""
    output = {"stdout": text("stdout"), "stderr": text("stderr")}
    test = stage({"test.0.spec": text("spec"), "test.0.status": "pass", "test.0.message": text("message")}, **output)
    test |= {
        "compilation": BUILT | {"command": text("command"), "stderr": text("compiler")},
        "resources": [
            {"name": text("resource"), "registers": 255, "shared_bytes": 4096, "spills": 48, "stack_bytes": 64}
        ],
        "warnings": [text("stage warning")],
    }
    report = base64.b64encode(text("report").encode()).decode()
    kernel = {"calls": 4, "total_ns": 6000, "grid": [8, 2, 1], "block": text("block"), "registers": 32}
    counters = {"replay_ns": 1600, "memory_percent": 88.4, "advice": [{"text": text("advice")}, None]}
    profile = stage({"benchmark.0.spec": text("profile spec"), "benchmark.0.report": report}) | {
        "profile": {"profiler": text("profiler"), "trace": "", "download_url": "javascript:alert(3)"},
        "trace_id": text("trace id"),
        "kernels": [
            {"name": "void ns::softmax<256>(float const*)", **kernel, **counters},
            {"name": text("kernel"), "calls": 1, "total_ns": 2000, "advice": 7},
        ],
        "dropped_metadata": [text("dropped")],
        **dict.fromkeys(("share_url", "perfetto_url", "trace_url"), "javascript:alert(4)"),
    }
    timed = stage(benchmark_lines({text("timed spec"): 1500}))
    result = kernelbot_result({"test": test, "benchmark": timed, "profile.0": profile}, gpu=text("gpu"))
    result["system"] |= {key: text(key) for key in ("cpu", "platform", "torch")}
    return result | {"warnings": [text("warning")], "isolation": text("isolation"), "score": 1.5e-6}
