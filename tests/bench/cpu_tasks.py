"""Moves a task of reference-kernels to the CPU as it is read. Its harness, reference and checker stay its own."""

import re
from pathlib import Path

import yaml

_DEVICE = """
import contextlib, time

range = contextlib.nullcontext

def synchronize(device=None):
    pass

class Event:
    def __init__(self, enable_timing=False):
        self.nanoseconds = None

    def record(self):
        self.nanoseconds = time.perf_counter_ns()

    def elapsed_time(self, end):
        return (end.nanoseconds - self.nanoseconds) / 1e6
"""

_CHANGES = {
    r"""(["'])cuda\1""": r"\1cpu\1",
    r"torch\.cuda\.(Event|synchronize)\b": r"__import__('cpu_device').\1",
    r"from torch\.cuda\.nvtx import": "from cpu_device import",
    # The harness writes 256 MiB before each timing, to flush a GPU's cache.
    r"\(32, 1024, 1024\)": "(32,)",
}


def move_to_cpu(task: Path, folder: Path) -> Path:
    """Writes the task into a new folder. Its first tests, which are the small ones, also become its benchmarks."""
    definition = yaml.safe_load((task / "task.yml").read_text())
    folder.mkdir(parents=True)
    for file in definition["files"]:
        if file["source"] != "@SUBMISSION@":
            text = (task / file["source"]).read_text()
            for pattern, replacement in _CHANGES.items():
                text = re.sub(pattern, replacement, text)
            (folder / file["name"]).write_text(text)
            file["source"] = file["name"]
    (folder / "cpu_device.py").write_text(_DEVICE)
    definition["files"].append({"name": "cpu_device.py", "source": "cpu_device.py"})
    definition["tests"] = definition["tests"][:2]
    definition["benchmarks"] = [dict(case) for case in definition["tests"]]
    for key in ("templates", "gpus"):
        definition.pop(key, None)
    (folder / "task.yml").write_text(yaml.safe_dump(definition, sort_keys=False))
    return folder
