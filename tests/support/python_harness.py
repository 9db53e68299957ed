"""Starts the built-in Python harness by hand, with no runner around it."""

import contextlib
import json
import subprocess
import textwrap

from native import Stage
from support import ROOT, need_tool

HARNESS = ROOT / "launcher" / "task" / "python"

# PyTorch takes seconds to load, so one process loads it and forks a harness for each request.
SERVER = """
import json, os, runpy, sys
import numpy, torch

for line in sys.stdin:
    harness, folder, mode, variables = json.loads(line)
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    os.chdir(folder)
    for number, name in ((1, "stdout"), (2, "stderr"), (9, "results")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    os.environ.update(variables, POPCORN_FD="9")
    sys.path[:0], sys.argv = [folder, harness], ["eval.py", mode, "cases"]
    try:
        runpy.run_path(harness + "/eval.py", run_name="__main__")
    except SystemExit as ending:
        os._exit(ending.code)
    except Exception:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
"""

PRELUDE = "import collections, dataclasses, random, numpy, torch\n"
REFERENCE_ITSELF = "from reference import ref_kernel as custom_kernel"


@contextlib.contextmanager
def harness_with_torch():
    """Gives run(folder, reference, submission, mode, cases, **variables), which returns a Stage."""
    argv = [need_tool("torch/bin/python3"), "-u", "-B", "-c", SERVER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, env={"OMP_NUM_THREADS": "1"}, text=True, **pipes) as server:

        def run(folder, reference, submission=REFERENCE_ITSELF, mode="test", cases=("size: 8; seed: 1",), **variables):
            (folder / "reference.py").write_text(PRELUDE + textwrap.dedent(reference))
            (folder / "submission.py").write_text(PRELUDE + textwrap.dedent(submission))
            (folder / "cases").write_text("\n".join(cases))
            request = [str(HARNESS), str(folder), mode, {"KERNELPAD_ROUND_MS": "0", **variables}]
            print(json.dumps(request), file=server.stdin, flush=True)
            exit_code = int(server.stdout.readline())
            results, stdout, stderr = ((folder / name).read_text() for name in ("results", "stdout", "stderr"))
            return Stage(exit_code, dict(line.split(": ", 1) for line in results.splitlines()), stdout, stderr)

        yield run
