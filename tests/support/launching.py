"""Ways to point the launcher at a stand-in, shared by its tests and benchmarks."""

import json
import subprocess
import time

from support import EXAMPLES, KERNELPAD, clean_environment


def scripted_config(**changes):
    """A job that only a scripted runner would pass."""
    config = {"lang": "py", "mode": "test", "sources": {"eval.py": ""}, "main": "eval.py", "tests": [{"size": 1}]}
    return {**config, **changes}


def job_arguments(folder, gpu="CPU", **changes):
    """The arguments of `kernelpad run` for such a job."""
    (folder / "job.json").write_text(json.dumps(scripted_config(**changes)))
    return ["run", "--config", folder / "job.json", "--gpu", gpu]


def example_config(kernelpad, *flags):
    """A quick job for the real runner."""
    return json.loads(kernelpad("pack", EXAMPLES / "prefix-sum-python", *flags, expect=0).stdout)


def start_kernelpad(folder, arguments, env, stdout=subprocess.PIPE):
    return subprocess.Popen(
        [str(word) for word in (KERNELPAD, *arguments)],
        cwd=folder,
        env=clean_environment(folder / "home", **env),
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
    )


def read_until(process, text):
    """Reads the process's progress up to the first line that holds `text`."""
    seen = []
    for line in process.stderr:
        seen.append(line)
        if text in line:
            return line
    raise AssertionError(f"no '{text}' in:\n{''.join(seen)}")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
