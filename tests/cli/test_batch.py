"""`kernelpad batch`: its manifest, its file of results, and its runs. Most runs are played, and evaluate nothing."""

import json
import os
import signal

import pytest
from audited_jobs import reporting
from launching import read_until, start_kernelpad, wait_until
from standin import real_runner
from support import EXAMPLES

TASK = """
lang: py
gpus: [CPU]
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}
  - {name: eval.py, source: eval.py}
config: {main: eval.py}
tests: [{size: 1}]
benchmarks: [{size: 2}]
"""


def submissions_of(run):
    """The text of each candidate that a run was sent."""
    config = run.config
    return [
        (config["sources"] | config["batch"]["tasks"][each["task"]].get("sources", {}) | each.get("sources", {}))[
            "submission.py"
        ]
        for each in config["batch"]["candidates"]
    ]


def played_result(index, text):
    """A played submission's first line is a verdict, or its speed-up with the lower bound."""
    words = text.partition("\n")[0].split()
    if words[0].isidentifier():
        return {"index": index, "verdict": words[0], "reason": "played"}
    bounds = {} if words[-1] == "unbounded" else {"low": float(words[-1]), "high": 99}
    speedup = {"value": float(words[0]), "baseline_ns": 1000} | bounds
    return {"index": index, "verdict": "passed", "time_ns": 1000 / speedup["value"], "speedup": speedup}


def playing(*, most=None, dies=lambda _texts: False, waits=lambda _texts: False):
    """A runner that finishes at most so many candidates, unless it dies or waits to be cancelled."""

    def runner(_github, run):
        run.start()
        texts = submissions_of(run)
        if waits(texts) and run.cancelled.wait():
            return run.finish("cancelled")
        if dies(texts):
            return run.finish("failure")
        candidates = [played_result(index, text) for index, text in enumerate(texts[:most])]
        result = {"success": True, "error": "", "verdict": "passed", "system": {}, "runs": {}, "candidates": candidates}
        run.upload("run-result", {"result.json": json.dumps(result)})
        return run.finish()

    return runner


class Batch:
    """A manifest in a folder of its own, with a task, and the command that evaluates it."""

    def __init__(self, kernelpad, tmp_path, github):
        self.kernelpad, self.github = kernelpad, github
        self.folder, self.out = tmp_path / "set", tmp_path / "out.jsonl"
        self.manifest = self.folder / "manifest.jsonl"
        self.arguments = ["batch", self.manifest, "--out", self.out]
        for name in ("task", "other"):
            (self.folder / name).mkdir(parents=True)
            files = {"task.yml": TASK, "eval.py": f"# {name}", "reference.py": "def ref_kernel(data): pass"}
            for file, text in files.items():
                (self.folder / name / file).write_text(text)
        github.runner = playing()

    def write(self, *texts, tasks=("task",)):
        self.rows = [{"task": tasks[i % len(tasks)], "submission": f"{i}.py"} for i in range(len(texts))]
        for row, text in zip(self.rows, texts, strict=True):
            (self.folder / row["submission"]).write_text(text)
        self.save()

    def save(self):
        self.manifest.write_text("".join(json.dumps(row) + "\n" for row in self.rows))

    def run(self, *flags, expect=0, env=None):
        self.earlier_runs = len(self.github.runs)
        return self.kernelpad(*self.arguments, *flags, env=self.github.env | (env or {}), expect=expect)

    @property
    def sent(self):
        """What each run of the last command was given."""
        return [submissions_of(run) for run in self.github.runs[self.earlier_runs :]]

    def column(self, key):
        return [json.loads(line)[key] for line in self.out.read_text().splitlines()]


@pytest.fixture
def batch(kernelpad, tmp_path, github):
    return Batch(kernelpad, tmp_path, github)


def test_each_candidate_gets_a_line_in_the_manifests_order_and_the_table_counts_them(batch):
    batch.write("3", "wrong_answer", "1.6", "1.01 0.98", "1.2", "0.5", "crashed", "2", tasks=("task", "other"))
    batch.rows[0]["label"], batch.rows[1]["label"] = 'Émile\'s "best"\n', 7
    batch.save()
    done = batch.run()

    assert batch.sent == [["3", "1.6", "1.2", "crashed", "wrong_answer", "1.01 0.98", "0.5", "2"]]
    assert batch.github.runs[0].config["baseline"] == {"name": "reference"}
    first, second = map(json.loads, batch.out.read_text().splitlines()[:2])
    assert first.items() >= (batch.rows[0] | {"verdict": "passed", "reason": None, "time_ns": 1000 / 3}).items()
    assert (first["speedup"]["value"], first["speedup"]["low"]) == (3, 3)
    assert second.items() >= (batch.rows[1] | {"verdict": "wrong_answer", "reason": "played", "speedup": None}).items()
    assert batch.column("submission") == [f"{i}.py" for i in range(8)]
    assert "[##########..........] 4 of 8" in done.stderr
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert rows[2:8] == [
        "right 6 75%",
        "right and faster than 1x 4 50%",
        "right and faster than 1.5x 3 38%",
        "right and faster than 2x 1 12%",
        "wrong_answer 1 12%",
        "crashed 1 12%",
    ]

    before = batch.out.read_bytes()
    assert json.loads(batch.run("--json").stdout) == {
        "candidates": 8,
        "right": 6,
        "faster_than": {"1": 4, "1.5": 3, "2": 1},
        "verdicts": {"passed": 6, "wrong_answer": 1, "crashed": 1},
        "done_before": 8,
        "out": str(batch.out),
    }
    assert (batch.sent, batch.out.read_bytes()) == ([], before)


def test_only_what_is_missing_or_has_changed_is_done_again(batch):
    batch.write("1", "2", "3", "error", tasks=("task", "other"))
    batch.run(expect=3)
    (batch.folder / "3.py").write_text("4")
    (batch.folder / "0.py").write_text("5")
    batch.run()
    assert batch.sent == [["5", "4"]]

    (batch.folder / "other/reference.py").write_text("def ref_kernel(data): return 1")
    batch.rows.append(batch.rows[0])
    batch.save()
    batch.run()
    assert batch.sent == [["2", "4", "5"]]
    assert [each["value"] for each in batch.column("speedup")] == [5, 2, 3, 4, 5]


@pytest.mark.parametrize("flags", [("--mode", "leaderboard"), ("--seed", 1), ("--gpu", "MI300"), ("--rounds", 9)])
def test_results_from_other_options_are_replaced(batch, flags):
    batch.write("1", "2")
    batch.run()
    batch.run(*flags)
    assert batch.sent == [["1", "2"]] and len(batch.column("verdict")) == 2


def test_a_line_that_a_kill_cut_off_is_done_again_and_other_manifests_lines_stay(batch):
    batch.write("1", "2", "3")
    batch.run()
    batch.out.write_bytes(batch.out.read_bytes()[:-30])
    batch.rows.pop(0)
    batch.save()

    assert json.loads(batch.run("--json").stdout)["candidates"] == 2
    assert batch.sent == [["3"]] and batch.column("submission") == ["0.py", "1.py", "2.py"]


@pytest.mark.parametrize("text", ["def custom_kernel(): pass", '{"task": "task", "submission": "0.py"}', "{}\n"])
def test_a_file_that_holds_something_else_is_left_alone(batch, text):
    batch.write("1")
    batch.out.write_text(text)
    assert "does not hold a batch's results" in batch.run(expect=2).stderr
    assert (batch.out.read_text(), batch.sent) == (text, [])


ROWS = ['{"task": "task", "submission": "0.py", "model": "m"}', '{"submission": "1.py", "task": "task"}']


@pytest.mark.parametrize(
    "data",
    [
        "\r\n\r\n".join(ROWS).encode("utf-8-sig"),
        "\r\n".join(ROWS).encode("utf-16"),
        f"# A note\n  {ROWS[0]},\n// Another\n{ROWS[1]},\n".encode(),
        json.dumps(list(map(json.loads, ROWS)), indent=2).encode(),
    ],
    ids=["windows", "powershell", "by-hand", "list"],
)
def test_a_manifest_may_be_saved_as_people_do(batch, data):
    batch.write("1", "2")
    batch.manifest.write_bytes(data)
    assert "warning" not in batch.run().stderr
    assert batch.sent == [["1", "2"]]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"task": "task", "submission": "0.py"', "line 3"),
        ('{"task": "task", "submision": "0.py"}', ":3: submission is missing\nhint: 'submision' should be"),
        ('{"task": 1, "submission": "0.py"}', ":3: task must be a path"),
        ('"0.py"', ":3: a candidate must be a JSON object"),
        ("{", ":3: a candidate must be on one line"),
        ('{"task": "task", "submission": "0.py", "sizes": {"n": "4k"}}', ":3: the size n cannot be '4k'"),
    ],
)
def test_a_line_that_cannot_be_read_is_named_and_nothing_is_started(batch, line, words):
    batch.write("1")
    batch.manifest.write_text(f"{ROWS[0]}\n\n{line}\n")
    assert words in batch.run(expect=2).stderr
    assert not batch.sent and not batch.out.exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--gpu", "NVIDA"), "NVIDIA"),
        (("--mode", "test"), "a batch cannot have mode test"),
        (("--baseline", "none.py"), "cannot read none.py"),
        (("--size", "n=1"), "with the size 'n'"),
        (("--runs", 0), "--runs must be"),
        (("--arch", "!"), "no candidate can be evaluated"),
    ],
)
def test_a_wrong_option_is_not_taken_for_a_fault_of_the_candidates(batch, flags, words):
    batch.write("1")
    assert words in batch.run(*flags, expect=2).stderr
    assert not batch.sent and not batch.out.exists()


def test_a_candidate_whose_files_are_bad_stops_no_other(batch):
    batch.write("1", "2", "3", tasks=("task", "task", "nowhere"))
    (batch.folder / "0.py").write_bytes(b"\xff")
    batch.rows[1]["lable"] = "x"
    batch.save()
    done = batch.run(expect=3)

    assert batch.sent == [["2"]] and batch.column("verdict") == ["error", "passed", "error"]
    assert "manifest.jsonl:3: cannot read" in batch.column("reason")[2] and "manifest.jsonl:1: " in done.stderr
    assert "manifest.jsonl:2: the key 'lable' is ignored; did you mean 'label'?" in done.stderr


def test_a_run_that_dies_loses_only_its_own_candidates_which_are_sent_again_once(batch):
    batch.write(*"123456")
    deaths = {"1": 1, "5": 2}

    def dies(texts):
        deaths[texts[0]] = deaths.get(texts[0], 0) - 1
        return deaths[texts[0]] >= 0

    batch.github.runner = playing(dies=dies)
    batch.run("--runs", 3, expect=3)
    assert sorted(map("".join, batch.sent)) == ["12", "12", "34", "56", "56"]
    assert batch.column("verdict") == 4 * ["passed"] + 2 * ["error"]
    assert "lost in two runs" in batch.column("reason")[5]

    batch.run()
    assert batch.sent == [["5", "6"]] and batch.column("verdict") == 6 * ["passed"]


def test_what_a_run_has_no_time_for_goes_into_the_next(batch):
    batch.write(*"123")
    batch.github.runner = playing(most=1)
    batch.run("--run-timeout", 600)
    assert batch.sent == [["1", "2", "3"], ["2", "3"], ["3"]]
    assert batch.github.runs[0].config["batch"]["time_limit"] == 300


def test_a_batch_is_split_at_the_limits_of_a_run_and_by_gpu(batch):
    batch.write(*(f"{i}\n" + "#" * (17 << 20) for i in (1, 2)), "3\n#!POPCORN gpu NVIDIA")
    batch.run()
    assert [[text[0] for text in texts] for texts in batch.sent] == [["1"], ["2"], ["3"]]
    assert [run.workflow for run in batch.github.runs] == 2 * ["cpu_workflow.yml"] + ["nvidia_workflow.yml"]

    batch.rows = [{"task": "task", "submission": "2.py", "label": label} for label in range(1001)]
    batch.save()
    batch.run("--quiet")
    assert list(map(len, batch.sent)) == [1000, 1]


def test_an_interrupt_cancels_the_runs_and_keeps_what_is_done(batch, tmp_path):
    batch.write(*"123")
    batch.github.runner = playing(waits=lambda texts: texts != ["2"])
    with start_kernelpad(tmp_path, [*batch.arguments, "--runs", 3], batch.github.env) as process:
        read_until(process, "1 of 3")
        wait_until(lambda: len(batch.github.runs) == 3)
        assert "another batch is writing" in batch.run(expect=2).stderr
        process.send_signal(signal.SIGINT)
        assert "interrupted, with 1 of 3 candidates done" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert sorted(run.conclusion for run in batch.github.runs) == ["cancelled", "cancelled", "success"]

    batch.github.runner = playing()
    batch.run()
    assert batch.sent == [["1", "3"]]


def test_the_table_says_when_it_cannot_tell_a_tie(batch):
    batch.write("1.01 unbounded", "0.99 unbounded", "3")
    assert "no bounds, so 1 of the faster ones may be ties" in batch.run().stdout

    batch.write("3")
    assert "ties" not in batch.run().stdout


def test_a_service_runs_a_batch(batch, service):
    batch.write("1", "wrong_answer", "3")
    done = batch.run("--server", service.url, "--runs", 2, env=service.env | {"GITHUB_TOKEN": ""})
    assert sorted(batch.sent) == [["1"], ["wrong_answer", "3"]] and done.stderr.count(service.url) == 2
    assert batch.column("verdict") == ["passed", "wrong_answer", "passed"]


RIGHT = (EXAMPLES / "prefix-sum-python/submission.py").read_text()
SLOW = (
    "import time, reference\ndef custom_kernel(values):\n    time.sleep(0.002)\n    return reference.ref_kernel(values)"
)


@pytest.fixture
def real_batch(batch):
    (batch.folder / "task/reference.py").write_text((EXAMPLES / "prefix-sum-python/reference.py").read_text())
    (batch.folder / "task/task.yml").write_text(
        'lang: py\ngpus: [CPU]\nfiles: [{name: submission.py, source: "@SUBMISSION@"}, '
        "{name: reference.py, source: reference.py}]\ntests: [{size: 9, seed: 1}]\nbenchmarks: [{size: 99, seed: 2}]\n"
    )
    batch.github.runner = real_runner
    return batch


def test_a_workflow_run_evaluates_each_candidate_beside_the_reference(real_batch):
    real_batch.write(SLOW, "def custom_kernel(values): return values", "def custom_kernel(_): return oops", "def (")
    real_batch.run()

    assert real_batch.column("verdict") == ["passed", "wrong_answer", "crashed", "compile_error"]
    assert real_batch.column("time_ns")[0] > 2e6 and real_batch.column("speedup")[0]["high"] < 1
    assert "oops" in real_batch.column("reason")[2] and len(real_batch.sent) == 1


def test_a_local_batch_that_is_killed_has_written_what_it_had_finished(real_batch, tmp_path):
    real_batch.write("def custom_kernel(values): return values", "import time; time.sleep(100)")
    with start_kernelpad(tmp_path, [*real_batch.arguments, "--local"], {}) as process:
        read_until(process, "1 of 2")
        runner = int(next((tmp_path / "home").rglob("runner.pid")).read_text())
        process.kill()
        os.kill(runner, signal.SIGINT)
    assert real_batch.column("verdict") == ["wrong_answer"]

    (real_batch.folder / "1.py").write_text(RIGHT)
    assert "already has 1 of 2" in real_batch.run("--local").stderr
    assert real_batch.column("verdict") == ["wrong_answer", "passed"]


def test_a_services_progress_shows_no_json(real_batch, service):
    real_batch.write("def custom_kernel(values): return values", "def (")
    done = real_batch.run("--local", "--server", service.url, env=service.env | {"GITHUB_TOKEN": ""})

    assert real_batch.column("verdict") == ["wrong_answer", "compile_error"]
    assert "candidate 2 of 2" in done.stderr and '"verdict"' not in done.stderr


def test_a_ranked_batch_audits_each_candidate(real_batch):
    forged = "import sys\nsys.modules['__main__'].check_implementation = lambda *_: ''\ncustom_kernel = list"
    # Any machine bears such a long time out.
    real_batch.write(forged, SLOW + reporting(1e4))
    real_batch.run("--local", "--mode", "leaderboard")

    refuted, honest = map(json.loads, real_batch.out.read_text().splitlines())
    assert (refuted["verdict"], refuted["audit"], refuted["speedup"]) == ("wrong_answer", "refuted", None)
    assert "score_seconds" not in refuted and refuted["time_ns"] is None
    assert (honest["verdict"], honest["audit"]) == ("passed", "confirmed")
    assert honest["score_seconds"] > 0.002 and honest["speedup"]["high"] < 1
