"""Jobs for the benchmarks that start kernelpad-runner as a workflow does."""

import dataclasses
import json
import os
import tempfile
from pathlib import Path

from support import KERNELPAD, RUNNER, encode_payload


def new_folder(bench):
    return Path(tempfile.mkdtemp(dir=bench.folder))


def pack(bench, task, submission, *flags):
    """The config of a job."""
    return json.loads(bench.run([KERNELPAD, "pack", task, submission, *flags]).stdout)


def evaluate(bench, config, cache, verdict="passed", **variables):
    """Runs a job in the strongest sandbox. Returns its Usage, with the result."""
    folder = new_folder(bench)
    (folder / "payload.json").write_text(encode_payload(config))
    variables |= {"KERNELPAD_HOME": cache, "KERNELPAD_ISOLATION": os.environ.get("KERNELPAD_ISOLATION", "bubblewrap")}
    usage = bench.run([RUNNER], cwd=folder, env=variables)
    result = json.loads((folder / "result.json").read_text())
    assert verdict in (None, result["verdict"]), result
    return dataclasses.replace(usage, result=result)


def write_task(bench, config):
    """A new folder with the job's files."""
    folder = new_folder(bench)
    for name, text in {**config["sources"], **config.get("headers", {})}.items():
        (folder / name).write_text(text)
    return folder


def ranked_stages(config, folder):
    """The harness's arguments for each stage of a ranked job."""
    for mode, cases in [("test", "tests"), ("benchmark", "benchmarks"), ("leaderboard", "benchmarks")]:
        lines = ("; ".join(f"{key}: {value}" for key, value in case.items()) + "\n" for case in config[cases])
        (folder / f"{mode}.txt").write_text("".join(lines))
        yield [mode, folder / f"{mode}.txt"]
