"""`kernelpad view`, and our traces in the real Perfetto UI."""

import contextlib
import gzip
import http.client
import http.server
import json
import signal
import socket
import subprocess
import urllib.parse
import zipfile
from pathlib import Path

import pytest
from browser import ask_perfetto, chromium, serve_perfetto
from standin import StandIn
from support import EXAMPLES, KERNELPAD, NOWHERE, clean_environment, need_sample
from traces import kineto, slice_event, training_step

QUERIES = {
    "slices": "select count(*) from slice",
    "flows": "select count(*) from flow",
    "faults": "select count(*) from stats where value > 0 and (severity != 'info' or name like 'flow%')",
    "launched": """select count(*) from flow join slice a on a.id = slice_out join slice b on b.id = slice_in
                   where a.category in ('cuda_runtime', 'cuda_driver') and b.category = 'kernel'""",
}


@pytest.fixture
def view(tmp_path):
    """Starts the verb and gives its answer. At the end it must stop cleanly on Ctrl-C."""

    @contextlib.contextmanager
    def start(*arguments, ui=NOWHERE, browser="false", env=None):
        environment = clean_environment(tmp_path / "home", BROWSER=browser, **(env or {}))
        argv = [KERNELPAD, "view", *map(str, arguments), "--perfetto-ui", ui, "--json"]
        with subprocess.Popen(argv, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                lines = []
                while not lines or lines[-1] not in ("}\n", ""):
                    lines.append(process.stdout.readline())
                yield json.loads("".join(lines))
            finally:
                process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0

    return start


@pytest.fixture(scope="module")
def perfetto_and_browser():
    with serve_perfetto() as perfetto_ui, chromium() as new_tab:
        yield perfetto_ui, new_tab


@pytest.fixture
def in_perfetto(view, perfetto_and_browser):
    perfetto_ui, new_tab = perfetto_and_browser

    def load(*arguments, **queries):
        with view(*arguments, ui=perfetto_ui) as answer, new_tab(answer["url"], perfetto_ui) as tab:
            answers = ask_perfetto(tab.popup("goto", answer["url"]), **QUERIES, **queries)
            return answers | {"title": tab.innerText("#title"), "status": tab.innerText("#status")}

    return load


def fetch(url, method="GET", **options):
    parts = urllib.parse.urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(method, parts.path, **options)
        response = connection.getresponse()
        return response.status, response.read()


def test_perfetto_gets_a_converted_trace_with_its_nesting_and_arrows(kernelpad, in_perfetto, tmp_path):
    overlapping = [
        slice_event("kernel", "second", 50, 40, {"correlation": 12}, pid=0, tid=7),
        slice_event("cuda_runtime", "cudaLaunchKernel", 30, 5, {"correlation": 12}),
    ]
    (tmp_path / "in.json").write_text(kineto(training_step() + overlapping))
    kernelpad("trace", "in.json", "-o", "out.json.gz", "--trace-id", "<b>id</b>", expect=0)

    answers = in_perfetto(
        "out.json.gz",
        depth="select depth from slice where name = 'aten::addmm'",
        track="select thread.name from slice join thread_track t on t.id = track_id join thread using (utid) "
        "where slice.name = 'second'",
        stack="select extract_arg(arg_set_id, 'args.Module Hierarchy') from slice where name = 'aten::addmm'",
    )
    assert answers.pop("visible_ns") < 100_000
    assert "Perfetto has the trace" in answers.pop("status")
    assert answers == {
        **{"title": "<b>id</b>", "slices": "12", "flows": "3", "launched": "2", "faults": "0"},
        **{"depth": "2", "track": "stream 7 (overlap 1)", "stack": "Linear_0"},
    }


def test_a_faulty_trace_from_pytorch_is_mended_before_perfetto_gets_it(in_perfetto, tmp_path):
    events = [event | {"ts": event["ts"] + 10**12} for event in training_step() if "ts" in event]
    events.append(slice_event("kernel", "lost", 0, 0, pid=0, tid=7))
    (tmp_path / "in.json").write_text(kineto(events).replace("train.py", r"work\train\main.py"))

    answers = in_perfetto("in.json", whole_ns="select end_ts - start_ts from trace_bounds")

    assert (answers["slices"], answers["whole_ns"]) == ("10", "100000")


def test_perfetto_finds_every_slice_and_flow_of_real_profiles(kernelpad, in_perfetto):
    names = ("a100_alexnet.json.gz", "a100_triton.json", "mi250_train.json.gz", "torch_cpu.json")
    kernelpad("trace", *(need_sample(f"profiles/kineto/{name}") for name in names), "-o", "all.json", expect=0)

    answers = in_perfetto("all.json")
    # Of AlexNet's flows Perfetto misses 22 in the original, which writes their ends before their starts.
    assert (int(answers["slices"]), int(answers["flows"])) == (870 + 10 + 115 + 290, 139 + 1 + 20 + 4)
    assert (int(answers["launched"]), answers["faults"]) == (79 + 1 + 14, "0")


def test_the_link_of_a_profile_run_opens_in_perfetto(kernelpad, in_perfetto):
    done = kernelpad("run", EXAMPLES / "softmax-cpp", "--local", "--mode", "profile", "--json", expect=0)
    run = json.loads(done.stdout)["runs"]["profile.1"]

    query = "select count(*) from slice where name = 'custom_kernel'"
    whole = "select end_ts - start_ts from trace_bounds"
    answers = in_perfetto(run["profile"]["download_url"], "--profile", "profile.1", iterations=query, whole_ns=whole)
    assert answers["visible_ns"] < float(answers["whole_ns"]) / 10
    assert (answers["title"], answers["iterations"], answers["faults"]) == (run["trace_id"], "5", "0")


def test_a_run_is_viewed_by_its_id(kernelpad, view):
    done = kernelpad("run", EXAMPLES / "prefix-sum-python", "--local", "--mode", "profile", "--json", expect=0)
    run = json.loads(done.stdout)["runs"]["profile.0"]
    run_id = Path(run["profile"]["download_url"]).parent.name

    with view(run_id, "--local", "--profile", 0) as answer:
        assert answer["trace_id"] == run["trace_id"]
        assert json.loads(gzip.decompress(fetch(answer["url"] + "trace")[1]))["trace_id"] == run["trace_id"]


def test_a_run_on_github_is_viewed_through_its_artifact(view, tmp_path):
    content = gzip.compress(b"[]")
    with StandIn(tmp_path) as github:
        run = github.add_run({"profile-data": {"profile.3/trace.json.gz": content, "profile.3/ncu.csv": b""}})
        with view(run.id, env=github.env) as answer:
            assert fetch(answer["url"] + "trace") == (200, content)


def test_the_browser_is_given_the_address(view, tmp_path):
    (tmp_path / "t.json").write_text("[]")
    (tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    (tmp_path / "browser").chmod(0o755)
    subprocess.run(["mkfifo", tmp_path / "opened"], check=True)

    with view("t.json", browser=tmp_path / "browser") as answer:
        opened = subprocess.run(["cat", tmp_path / "opened"], capture_output=True, text=True, timeout=60)
        assert opened.stdout == answer["url"] + "\n"


def test_only_the_trace_is_served_and_only_under_the_secret_path(view, tmp_path):
    content = b"[" + b" " * 3_000_000 + b"]"
    (tmp_path / "t.json").write_bytes(content)
    with view("t.json") as answer:
        url = answer["url"]
        root = urllib.parse.urljoin(url, "/")
        assert fetch(url + "trace") == (200, content)
        assert fetch(url + "trace", "HEAD") == (200, b"")
        assert [fetch(other)[0] for other in (root, root + "trace", url + "../t.json", url + "t.json")] == [404] * 4
        assert fetch(url, "POST", body=b"x")[0] == 405
        assert fetch(url, "POST", body=b"x" * 2_000_000)[0] == 405
        assert fetch(url, headers={"Cookie": "x" * 100_000})[0] == 431

        address = ("127.0.0.1", urllib.parse.urlsplit(url).port)
        with socket.create_connection(address) as idle, socket.create_connection(address) as garbled:
            idle.sendall(b"GET /")
            garbled.sendall(b"\0\0\0\r\n\r\n")
            assert garbled.recv(12) == b"HTTP/1.1 400"
            assert fetch(url)[0] == 200


def test_the_combined_pftrace_of_a_kernelbot_zip_is_found(view, tmp_path):
    with zipfile.ZipFile(tmp_path / "a profile.zip", "w") as archive:
        archive.writestr("1_kernel_trace.csv", "")
        archive.writestr("combined.pftrace", b"\n\0")

    with view((tmp_path / "a profile.zip").as_uri()) as answer:
        assert fetch(answer["url"] + "trace") == (200, b"\n\0")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["runs.zip"], "one of: profile.0, profile.1"),
        (["runs.zip", "--profile", "profile.2"], "no profile run profile.2"),
        (["gone.json"], "neither a file nor a run"),
        (["kernels.csv"], "convert it with `kernelpad trace`"),
        (["runs.zip", "--port", "70000"], "--port"),
    ],
)
def test_what_cannot_be_viewed_is_refused(kernelpad, tmp_path, arguments, cause):
    (tmp_path / "kernels.csv").write_text("a,b\n")
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        for key in ("profile.0", "profile.1"):
            archive.writestr(f"{key}/trace.json.gz", gzip.compress(b"[]"))

    done = kernelpad("view", *arguments, "--no-browser", "--perfetto-ui", NOWHERE, expect=2, timeout=60)
    assert cause in done.stderr
