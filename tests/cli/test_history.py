"""What a result says it measured, and the ways to get back to it."""

import fcntl
import hashlib
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from launching import job_arguments, read_until, start_kernelpad
from stored_results import store, timed_result
from support import NOWHERE

HARNESS = """\
import os, sys
from submission import MEAN
kind = "test" if sys.argv[1] == "test" else "benchmark"
specs = open(sys.argv[2]).read().splitlines()
with open(int(os.environ["POPCORN_FD"]), "w") as out:
    print(f"{kind}-count: {len(specs)}", file=out)
    for i, spec in enumerate(specs):
        print(f"{kind}.{i}.spec: {spec}\\n{kind}.{i}.status: pass", file=out)
        if kind == "benchmark":
            print(f"benchmark.{i}.mean: {MEAN}\\nbenchmark.{i}.err: 1\\nbenchmark.{i}.runs: 5", file=out)
    print("check: pass", file=out)
"""
TASK = """\
name: scale
lang: py
files: [{name: submission.py, source: "@SUBMISSION@"}, {name: eval.py, source: eval.py}]
config: {main: eval.py}
tests: [{n: 1}]
benchmarks:
  - {n: 2, work: 7}
  - {n: 3, work: {bytes: 4000, flops: 3e6}, seed: 1}
"""


@pytest.fixture
def task(tmp_path):
    files = {"eval.py": HARNESS, "submission.py": "MEAN = 2000\n", "slow.py": "MEAN = 8000\n"}
    for name, text in (files | {"task.yml": TASK + "ranking_by: geom\n"}).items():
        (tmp_path / name).write_text(text)
    return tmp_path / "task.yml"


def test_a_result_names_its_submission_and_has_typed_cases(kernelpad, answer, task):
    result = answer("run", task, "slow.py", "--local", "--mode", "leaderboard", "--label", "tile <64>")

    assert result["submission"] == {"name": "slow.py", "sha256": hashlib.sha256(b"MEAN = 8000\n").hexdigest()}
    assert result["label"] == "tile <64>"
    assert result["runs"]["test"]["cases"] == [{"index": 0, "spec": "n: 1", "status": "pass"}]
    times = {"status": "pass", "runs": 5, "mean_ns": 8000, "err_ns": 1}
    times |= dict.fromkeys(["median_ns", "std_ns", "best_ns", "worst_ns"])
    rates = {"bytes": 4000, "bytes_per_second": 5e8, "flops": 3e6, "flops_per_second": 3.75e11}
    assert result["runs"]["leaderboard"]["cases"] == [
        {"index": 0, "spec": "n: 2; work: 7", **times},
        {"index": 1, "spec": "n: 3; seed: 1", **times, **rates},
    ]
    report = kernelpad("report", "@last", expect=0).stdout
    assert all(text in report for text in ("0.5 GB/s", "375 GFLOP/s", "slow.py (sha256 ", "label: tile <64>"))


def test_work_follows_its_case_when_only_the_last_is_timed(answer, task):
    task.write_text(TASK)

    [case] = answer("run", task, "--local", "--mode", "benchmark")["runs"]["benchmark"]["cases"]

    assert (case["spec"], case["bytes"]) == ("n: 3; seed: 1", 4000)


@pytest.mark.parametrize(
    ("work", "cause"),
    [("{byte: 1}", "did you mean 'bytes'"), ("{bytes: 4k}", "must be a number"), ("{flops: -1}", "above 0")],
)
def test_bad_work_is_named_with_its_line(kernelpad, task, work, cause):
    task.write_text(TASK + f"  - {{n: 4, work: {work}}}\n")

    error = kernelpad("pack", task, expect=2).stderr

    assert "task.yml:9" in error and cause in error


def test_a_label_is_one_short_line(kernelpad, task):
    for label in ("two\nlines", "x" * 256):
        assert "label must be one line" in kernelpad("pack", task, "--label", label, expect=2).stderr


def test_an_old_result_gets_typed_cases(answer, tmp_path):
    result = answer("report", store(tmp_path / "old.json", timed_result({"n: 1": 1000, "n: 2": float("inf")})))

    cases = result["runs"]["benchmark"]["cases"]
    assert [(case["mean_ns"], case["status"]) for case in cases] == [(1000, "pass"), (None, None)]


def test_a_private_job_leaves_no_times_on_disk(kernelpad, answer, task, tmp_path):
    result = answer("run", task, "--local", "--mode", "private", "--label", "secret")

    assert result["runs"]["leaderboard"]["cases"][1]["flops_per_second"] == 1.5e12
    assert [(entry["label"], entry["mean_ns"]) for entry in answer("history")["runs"]] == [("secret", None)]
    assert "private job" in kernelpad("report", "@1", expect=2).stderr
    public = answer("report", next(tmp_path.rglob("run-result.zip")))
    assert not {"label", "submission"} & public.keys() and public["runs"] == {}


def test_the_history_lists_jobs_of_every_place_newest_first(kernelpad, answer, task, github, service, tmp_path):
    token = {"KERNELPAD_API_TOKEN": service.token}
    assert answer("history") == {"runs": []}
    answer("run", task, "--local", "--mode", "benchmark", "--label", "here")
    answer(*job_arguments(tmp_path), "--label", "there", env=github.env)
    answer("run", task, "--local", "--label", "served", "--server", service.url, env=token)
    answer(*job_arguments(tmp_path), env=github.env | {"GITHUB_TOKEN": "ghp_wrong"}, expect=3)
    service.wait(service.submit(user="someone else"))

    runs = answer("history")["runs"]

    assert [(entry["id"], entry["label"], entry["place"], entry["verdict"]) for entry in runs] == [
        ("@4", None, "github", "error"),
        ("@3", "served", service.url, "passed"),
        ("@2", "there", "github", "passed"),
        ("@1", "here", "local", "passed"),
    ]
    assert (runs[3]["task"], runs[3]["submission"], runs[3]["mean_ns"]) == (
        "scale",
        "submission.py",
        pytest.approx(2000),
    )
    assert [line.split()[0] for line in kernelpad("history", "--limit", 2).stdout.splitlines()] == ["entry", "@4", "@3"]
    assert answer("report", runs[2]["url"], env=github.env)["workflow_run"]["id"] == github.runs[0].id

    def on_service(*flags):
        return answer("history", "--server", service.url, *flags, env=token)["runs"]

    other, served = on_service()
    assert (served["label"], served["task"], other["user"]) == ("served", "scale", "someone else")
    assert on_service("--user", "someone else") == [other] and on_service("--user", "someone") == []
    assert on_service("--task", task) == [served] and served["url"] == runs[1]["url"]
    assert answer("report", served["id"])["label"] == answer("report", served["id"].rstrip("/"))["label"] == "served"
    assert "has expired" in kernelpad("report", f"{service.url}/s/none/", expect=2).stderr
    theirs = {"KERNELPAD_API_TOKEN": service.as_user("someone else").token}
    assert [entry["label"] for entry in answer("history", "--server", service.url, env=theirs)["runs"]] == [None]


def test_report_and_compare_take_entries_links_and_zips(kernelpad, answer, task, tmp_path):
    first = answer("run", task, "--local", "--mode", "benchmark")
    answer("run", task, "slow.py", "--local", "--mode", "benchmark")
    link = first["artifacts"][0]["public_download_url"]
    copy = tmp_path / "run-result.zip"
    copy.write_bytes(next(tmp_path.rglob("1/run-result.zip")).read_bytes())

    assert answer("report", "@1") == answer("report", link) == answer("report", "--local", 1) == first
    assert answer("report", copy) == answer("report", copy.as_uri()) == first | {"artifacts": []}
    for base in (["@1"], [link], [copy], ["--local", 1]):
        assert [case["change_percent"] for case in answer("compare", *base, "@last", expect=1)["cases"]] == [300, 300]


def test_what_names_no_result_says_so(kernelpad, tmp_path):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("profile.0/trace.json.gz", "")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "other.zip").read_bytes()[:40])

    causes = {"@last": "no entry @last", "@9": "no entry @9", "other.zip": "no result.json", "cut.zip": "cut.zip: "}
    for name, cause in (causes | {f"{NOWHERE}/x": "neither to a run"}).items():
        assert cause in kernelpad("report", name, expect=2).stderr


def test_commands_share_the_history_and_outlive_damage_to_it(kernelpad, answer, task, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda label: answer("run", task, "--local", "--label", label), "abc"))
    assert sorted(entry["label"] for entry in answer("history")["runs"]) == ["a", "b", "c"]

    folder = tmp_path / "home" / "kernelpad" / "state" / "history"
    (folder / "2" / "entry.json").write_text("{")
    assert "@2 is left out" in kernelpad("history", expect=0).stderr
    for number in range(4, 503):
        (folder / str(number)).mkdir()
    answer("run", task, "--local")
    assert [entry["id"] for entry in answer("history")["runs"]] == ["@503"]


@pytest.mark.parametrize("ending", ["turn", "interrupt"])
def test_a_job_waits_for_the_device_and_can_be_cancelled_meanwhile(answer, task, tmp_path, ending):
    answer("run", task, "--local", "--mode", "benchmark")
    [lock] = (tmp_path / "home").rglob("turns/*/cpu")

    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with start_kernelpad(tmp_path, ["run", task, "--local", "--mode", "leaderboard"], {}) as process:
            read_until(process, "waiting for the CPU")
            if ending == "turn":
                fcntl.flock(held, fcntl.LOCK_UN)
            else:
                process.send_signal(signal.SIGINT)
            read_until(process, "leaderboard: passed" if ending == "turn" else "was cancelled")
            process.communicate()

    assert process.returncode == (0 if ending == "turn" else 130)


def test_timed_stages_of_two_commands_never_overlap(answer, task, tmp_path):
    (tmp_path / "submission.py").write_text(
        "import time\nMEAN = 1\nprint(time.time())\ntime.sleep(0.5)\nprint(time.time())"
    )

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: answer("run", task, "--local", "--mode", "benchmark"), range(2)))

    first, second = sorted([*map(float, result["runs"]["benchmark"]["run"]["stdout"].split())] for result in results)
    assert first[1] <= second[0]
