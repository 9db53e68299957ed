"""Python runs this before any script of a stage."""

import os
import sys

import kernelpad_hooks

FOLDER = os.path.dirname(__file__)


def run_next_sitecustomize() -> None:
    """This file hides any other of its name, such as a profiler's or the distribution's."""
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if sys.argv[:1] != [os.path.join(FOLDER, "warm_start.py")]:
    kernelpad_hooks.install()
run_next_sitecustomize()
