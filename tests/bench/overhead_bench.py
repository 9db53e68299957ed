"""The runner's own cost.

All of `kernelpad-runner` for a job of three stages under bubblewrap, beside the same harness started directly three
times. The harnesses only report a pass, so that nothing hides the difference. Where the job has a build step, the
baseline has it too: the submission run once as a script, or the link of two objects that the runner has in its cache.
Most of the difference is the start of bubblewrap and of the supervisor: once as a trial, once for the build step and
once for each stage, since no two share a sandbox.
"""

from measuring import Row, under_baseline_plus
from runner_jobs import evaluate, new_folder, ranked_stages, write_task
from runner_support import native_job, python_job

# Not a version manager's shim, whose own start takes longer than all that is measured here.
VARIABLES = {"PATH": "/usr/bin:/bin"}


def compare(bench, work, config, folder, harness, build_step=()):
    cache, stages = new_folder(bench), list(ranked_stages(config, folder))

    def in_the_runner():
        return evaluate(bench, config, cache, **VARIABLES).seconds * 1000

    def directly():
        # One shell starts all three, so that the cost of measuring falls on each side once.
        script = " && ".join([*build_step, *(f"{harness} {mode} {cases}" for mode, cases in stages)])
        return bench.run(["sh", "-c", script], cwd=folder, env={**VARIABLES, "POPCORN_FD": 1}).seconds * 1000

    in_the_runner()
    return Row(work, "ms", *bench.alternate(21, in_the_runner, directly), under_baseline_plus(100))


def measure(bench):
    config = python_job(mode="leaderboard")
    folder = write_task(bench, config)
    # Only a file of that very name is pre-compiled.
    sources = {name.replace("submission", "submission/__init__"): text for name, text in config["sources"].items()}
    yield compare(bench, "Python, with no build step", {**config, "sources": sources}, folder, "python3 -B eval.py")
    yield compare(bench, "Python", config, folder, "python3 -B eval.py", ["python3 submission.py"])

    config = native_job(mode="leaderboard")
    folder = write_task(bench, config)
    bench.run(["g++", "-O3", "-c", *config["sources"]], cwd=folder)
    yield compare(bench, "C++", config, folder, "./eval.out", ["g++ eval.o submission.o -o eval.out"])
