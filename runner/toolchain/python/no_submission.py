"""Takes the submission's place, to see what the harness does without it.

The task's reference answers for the kernel. Any other use of this module ends the stage, since only a submission could
say what comes next.
"""

import functools
import importlib.util
import inspect
import os
import signal
import sys
import types
from typing import Any, NoReturn

KERNEL = os.environ["KERNELPAD_STAND_IN_KERNEL"]
REFERENCE_MODULE, _, REFERENCE = os.environ["KERNELPAD_STAND_IN_REFERENCE"].rpartition(".")
calls_left = float(os.environ["KERNELPAD_STAND_IN_CALLS"])


def end_stage(*_: object, **__: object) -> NoReturn:
    os.write(2, b"\nkernelpad: reached the submission\n")
    os.killpg(0, signal.SIGKILL)
    raise SystemExit


@functools.cache
def find_reference(positional: int, keywords: tuple[str, ...]) -> Any:
    """The answer is kept, so that a harness which times the reference does not time this too."""
    if importlib.util.find_spec(REFERENCE_MODULE) is None:
        end_stage()
    reference = getattr(importlib.import_module(REFERENCE_MODULE), REFERENCE, end_stage)
    try:
        inspect.signature(reference).bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError:
        os.write(2, b"\nkernelpad: the reference takes other arguments")
        end_stage()
    except ValueError:
        # A function that is built in may have no signature.
        pass
    return reference


def kernel(*arguments: object, **keywords: object) -> object:
    global calls_left
    calls_left -= 1
    if calls_left < 0:
        end_stage()
    return find_reference(len(arguments), tuple(keywords))(*arguments, **keywords)


# A harness may name the kernel in its messages.
kernel.__name__ = REFERENCE

USES = "getattribute call bool index float str len iter getitem eq lt gt hash add radd sub rsub mul rmul rfloordiv"
Anything = type("Anything", (), {f"__{use}__": end_stage for use in USES.split()})


def find_name(name: str) -> object:
    if name == "__all__":
        end_stage()
    if name.startswith("__"):
        raise AttributeError(name)
    return kernel if name == KERNEL else Anything()


# The harness gets an empty module, or it could take one of the names above for the submission's.
sys.modules[__name__] = types.ModuleType(__name__)
vars(sys.modules[__name__]).update(__file__=__file__, __spec__=__spec__, __getattr__=find_name, __dir__=end_stage)
