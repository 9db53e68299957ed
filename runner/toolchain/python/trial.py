"""Tries, with nothing of the submission, what a job has just failed at. If this fails too, the machine is to blame.

trial.py harness MAIN MODULE   imports what the harness imports, up to the submission's MODULE
trial.py extension SUFFIX      has PyTorch build an empty .cpp or .cu source
"""

import runpy
import sys
import traceback
from pathlib import Path


def import_harness(main: str, submission: str) -> None:
    sys.modules[submission] = None  # type: ignore[assignment]
    try:
        runpy.run_path(main, run_name="trial")
    except ImportError as error:
        if error.name != submission:
            raise
    except (Exception, SystemExit) as error:
        # A harness with no __main__ guard has begun its work, and misses its arguments.
        frames = traceback.extract_tb(error.__traceback__)
        if any(frame.name == "<module>" and frame.filename != main for frame in frames):
            raise


def build_extension(suffix: str) -> None:
    from torch.utils.cpp_extension import load

    source = Path("empty" + suffix)
    source.write_text("#include <vector>\n", encoding="utf-8")
    load("empty", [str(source)], is_python_module=False)


if sys.argv[1] == "harness":
    import_harness(*sys.argv[2:])
else:
    build_extension(*sys.argv[2:])
