"""Many candidates in one run. A small package stands in for PyTorch, and each kernel reports the time that it likes."""

import json
import os
import signal
import textwrap

import pytest
from reported_times import HARNESS
from runner_support import AS_IT_COMES, BUBBLEWRAP, LANDLOCK, PRELUDE, machine_fixture, native_job

machine = machine_fixture(*AS_IT_COMES)
any_machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)

TORCH = """
import os, random, colorsys
IMPORT, IMPORTER = random.randrange(1, 10**9), os.getpid()
MODE = int(os.environ.get("READ_ON_IMPORT", 1)) * int(os.environ.get("OMP_NUM_THREADS", 1))
"""


def kernel(body, module=""):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return f"{PRELUDE}import glob, torch\n{textwrap.dedent(module)}\ndef time(n, start):\n{body}\n"


def candidate(body, module="", task=0, **changes):
    return {"task": task, "sources": {"submission.py": kernel(body, module)}, **changes}


def batch(*candidates, tasks=({},), rounds=2, baseline="return 60", **keys):
    return {
        "lang": "py",
        "mode": "benchmark",
        "main": "eval.py",
        "submission": "submission.py",
        "sources": {"eval.py": HARNESS, "factor.py": "FACTOR = 1", "submission.py": kernel("return 1")},
        "tests": [{"n": 1}],
        "benchmarks": [{"n": 2}],
        "rounds": {"max": rounds},
        "baseline": baseline and {"name": "old.py", "source": kernel(baseline)},
        "batch": {"tasks": list(tasks), "candidates": list(candidates)},
        **keys,
    }


def start(machine, config):
    machine.write("site/torch/__init__.py", TORCH)
    return machine.start(config, PYTHONPATH=machine.root / "site", KERNELPAD_CACHE_LIMIT=0)


def finish(machine, process):
    process.communicate(timeout=300)
    assert not list(machine.tmp.iterdir()), "the run left files behind"
    return json.loads((machine.checkout / "result.json").read_text())


def evaluate(machine, config):
    result = finish(machine, start(machine, config))
    assert (result["verdict"], result["runs"]) == ("passed", {}), result
    return result["candidates"]


def column(candidates, key):
    return [one.get(key) for one in candidates]


def test_one_import_serves_every_task_and_define(any_machine):
    other = {"sources": {"factor.py": "FACTOR = 2"}, "task_name": "other"}
    body = "return torch.IMPORT * int(os.environ.get('TILE', 1))"
    candidates = [candidate(body), candidate(body, task=1, label="b"), candidate(body, defines={"TILE": "3"})]

    done = evaluate(any_machine, batch(*candidates, tasks=[{}, other], baseline="return torch.IMPORT"))

    assert [one["time_ns"] / done[0]["time_ns"] for one in done] == [1, 2, 3]
    # A job's defines are its baseline's too, but this baseline does not read them.
    assert [one["speedup"]["value"] for one in done] == pytest.approx([1, 1, 1 / 3])
    assert (column(done, "index"), done[1]["task"], done[1]["label"]) == ([0, 1, 2], "other", "b")


@pytest.mark.parametrize("name", ["READ_ON_IMPORT", "OMP_NUM_THREADS"])
def test_a_define_that_a_package_reads_on_import_reaches_it(machine, name):
    candidates = [candidate("return torch.MODE", defines={name: value}) for value in "23"]

    done = evaluate(machine, batch(*candidates, candidate("return torch.MODE"), baseline=None, rounds=1))

    assert column(done, "time_ns") == [2, 3, 1]


def test_a_later_task_may_have_a_module_that_hides_one_of_the_import(machine):
    hiding = {"sources": {"colorsys.py": "OWN = 5"}}
    body = "return getattr(torch.colorsys, 'OWN', 1)"

    done = evaluate(machine, batch(candidate(body), candidate(body, task=1), tasks=[{}, hiding], baseline=None))

    assert column(done, "time_ns") == [1, 5]


def test_the_built_in_harness_is_compiled_once_and_again_when_it_changes(machine):
    def harness(factor):
        names = ("kernelpad_compare.py", "kernelpad_inputs.py", "kernelpad_stopwatch.py")
        text = f"import sys\nCODE, FACTOR = sys._getframe().f_code, {factor}"
        return {"sources": dict.fromkeys(names, text)}

    body = """
        import kernelpad_compiled, kernelpad_inputs
        kept = [code for _, code in kernelpad_compiled._compiled.values()]
        assert any(code is kernelpad_inputs.CODE for code in kept)
        return kernelpad_inputs.FACTOR
    """
    candidates = [candidate(body, task=task) for task in (0, 1, 0)]

    done = evaluate(machine, batch(*candidates, tasks=[harness(2), harness(3)], baseline=None, rounds=1))

    assert column(done, "time_ns") == [2, 3, 2]


def test_a_candidate_finds_nothing_of_another_or_of_its_baseline(any_machine):
    # Each leaves a word wherever it can write, and counts the files that it can read with another's word in them.
    body = f"""
    found = hasattr(torch, "left") + ("LEFT" in os.environ)
    for root in ({str(any_machine.tmp)!r}, "/tmp", "/dev/shm", "/job", os.getcwd(), os.environ["HOME"]):
        for folder, _, names in os.walk(root):
            for name in names:
                with __import__("contextlib").suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                    text = file.read()
                    found += any(b"word-" + other in text for other in (b"a", b"b", b"c") if other != WORD[-1:])
    torch.left = os.environ["LEFT"] = "1"
    os.makedirs(os.path.expanduser("~/.triton"), exist_ok=True)
    for folder in (".", "/tmp", "/dev/shm", os.path.expanduser("~/.triton")):
        open(folder + "/left", "wb").write(WORD)
    return 1 + found
    """
    config = batch(*(candidate(body, f"WORD = b'word-{name}'") for name in "ab"))
    config["baseline"]["source"] = kernel(body, "WORD = b'word-c'")

    done = evaluate(any_machine, config)

    assert [(one["time_ns"], one["speedup"]["baseline_ns"]) for one in done] == [(1, 1), (1, 1)]


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("return None", "wrong_answer"),
        ("return 5 if n == 1 else os.abort()", "crashed"),
        ("while n > 1: pass\nreturn 5", "timed_out"),
        ("subprocess.Popen(['sleep', '60'], start_new_session=True); return 5", "passed"),
        ("os.chmod('.', 0); os.chmod(os.environ['HOME'], 0); return 5", "passed"),
        ("torch.IMPORTER == os.getpid() or os.setpriority(0, torch.IMPORTER, 19); return 5", "passed"),
    ],
    ids=["wrong", "crash", "hang", "daemon", "closed folders", "nice"],
)
def test_a_candidate_costs_the_others_nothing(machine, body, verdict):
    # The honest ones also show that they still start warm, at their usual priority.
    honest = candidate("return 20 + (torch.IMPORTER == os.getpid()) + os.nice(0) - NICE", f"NICE = {os.nice(0)}")
    config = batch(honest, candidate(body), honest, ranked_timeout=2, rounds=3)

    done = evaluate(machine, config)

    assert column(done, "verdict") == ["passed", verdict, "passed"]
    assert [one["speedup"]["value"] for one in done[::2]] == pytest.approx([3, 3])


def test_a_baseline_that_fails_leaves_the_time_and_says_why(machine):
    [done] = evaluate(machine, batch(candidate("return 7"), baseline="return None"))

    assert (done["verdict"], done["time_ns"], done["speedup"]) == ("passed", 7, None)
    assert done["reason"].startswith("the baseline failed (wrong_answer")


def test_a_reason_is_brief(machine):
    [done] = evaluate(machine, batch(candidate("raise ValueError('語' * 9000)")))

    assert done["verdict"] == "crashed" and 0 < len(done["reason"].encode()) <= 1000


def test_native_and_python_tasks_share_a_run(machine):
    native = native_job() | {"submission": "submission.cpp", "baseline": None}
    del native["mode"]
    native["sources"] |= dict.fromkeys(["eval.py", "factor.py", "submission.py"])
    broken = {"task": 1, "sources": {"submission.cpp": "int answer() {"}}

    done = evaluate(machine, batch({"task": 1}, candidate("return 30"), broken, tasks=[{}, native]))

    assert column(done, "verdict") == ["passed", "passed", "compile_error"]
    assert (column(done, "time_ns"), done[0]["speedup"]) == ([5, 30, None], None)


def test_no_candidate_but_the_first_begins_after_the_time_limit(machine):
    config = batch(candidate("return 1", "__name__ == '__main__' and os.system('sleep 1')"), candidate("return 2"))
    config["batch"]["time_limit"] = 1

    done = evaluate(machine, config)

    assert (column(done, "index"), done[0]["speedup"]["value"]) == ([0], pytest.approx(60))


def test_a_cancelled_batch_keeps_the_candidates_that_were_done(machine):
    process = start(machine, batch(candidate("return None"), candidate("return 1"), candidate("signal.pause()")))
    logged = next(line for line in process.stdout if line.startswith("candidate {"))
    next(line for line in process.stdout if line.startswith("candidate 3 of 3"))
    process.send_signal(signal.SIGTERM)

    result = finish(machine, process)

    assert (result["verdict"], column(result["candidates"], "verdict")) == ("cancelled", ["wrong_answer"])
    assert json.loads(logged.removeprefix("candidate "))["verdict"] == "wrong_answer"
