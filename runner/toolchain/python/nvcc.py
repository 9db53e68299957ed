"""Wraps nvcc for PyTorch's extensions, and runs nvcc's own steps with two of them side by side.

The host's front end (cudafe++) and the device's (cicc) each take a third of the time, which is nearly all spent on
PyTorch's headers. nvcc runs one after the other, since the first writes a module id that the second reads. Here both
work it out, and the second runs again if they disagree. So every step gets what it would get from nvcc.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WRITES_ID, ID_FILE = "--gen_module_id_file", re.compile(r'--module_id_file_name "([^"]+)"')
DEPENDENCY_STEP = "-- Filter Dependencies -- > "


def find_nvcc() -> str:
    """Looks where PyTorch would."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return os.path.join(home, "bin", "nvcc") if home else shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"


class Plan:
    def __init__(self, command: list[str], folder: str) -> None:
        self.folder, self.environment, self.steps = folder, {**os.environ, "TMPDIR": folder}, []
        asked = subprocess.run(
            [*command, "--dryrun"], env=self.environment, capture_output=True, text=True, check=False
        )
        lines = asked.stderr.splitlines()
        for line in (line[3:] for line in lines):
            if setting := re.fullmatch(r"(\w+)=(.*)", line):
                self.environment[setting[1]] = setting[2]
            else:
                self.steps.append(line)
        self.preprocessors = [step for step in self.steps if " -E " in step]
        self.front_ends = [step for step in self.steps if ID_FILE.search(step)]
        # Anything else, such as a warning or several archs, is left to nvcc.
        self.is_usual = (
            asked.returncode == 0
            and all(line.startswith("#$ ") for line in lines)
            and len(self.preprocessors) == 2
            and [WRITES_ID in step for step in self.front_ends] == [True, False]
            and sum(step.startswith("--") for step in self.steps) <= 1
        )

    def run(self, step: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(step, shell=True, env=self.environment, capture_output=True, check=False)

    def run_together(self, steps: list[str]) -> list[subprocess.CompletedProcess[bytes]]:
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.run, steps))

    def carry_out(self, target: str) -> None:
        lists = [os.path.join(self.folder, f"{number}.d") for number in range(2)]
        listing = [f"{step} -MD -MT : -MF {shlex.quote(file)}" for step, file in zip(self.preprocessors, lists)]  # noqa: B905
        report(self.run_together(listing))

        writer, reader = self.front_ends
        id_file = ID_FILE.findall(reader)[0]
        first, second = self.run_together([writer, reader.replace(f'"{id_file}"', f'"{id_file}.own" {WRITES_ID}')])
        report([first])
        agree = second.returncode == 0 and Path(id_file).read_bytes() == Path(f"{id_file}.own").read_bytes()
        report([second if agree else self.run(reader)])

        for step in self.steps:
            if step.startswith(DEPENDENCY_STEP):
                files = " \\\n".join(Path(file).read_text().removeprefix("::").strip() for file in lists)
                Path(step.removeprefix(DEPENDENCY_STEP)).write_text(f"{target}: {files}\n")
            elif step not in self.preprocessors + self.front_ends and not step.startswith("rm "):
                report([self.run(step)])


def report(steps: list[subprocess.CompletedProcess[bytes]]) -> None:
    for step in steps:
        sys.stdout.buffer.write(step.stdout)
        sys.stderr.buffer.write(step.stderr)
        if step.returncode:
            sys.exit(1)


def main() -> None:
    command = [find_nvcc(), *sys.argv[1:]]
    if "-c" in command and "-o" in command[:-1]:
        with tempfile.TemporaryDirectory() as folder:
            if (plan := Plan(command, folder)).is_usual:
                return plan.carry_out(command[command.index("-o") + 1])
    # Python ignores these, and the compiler would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


main()
