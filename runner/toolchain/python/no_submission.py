"""Takes the submission's place, to see whether the harness gets as far as using it. It then ends the stage."""

import os
import signal
import sys


def reached(*_: object, **__: object) -> None:
    os.write(2, b"\nkernelpad: reached the submission\n")
    os.killpg(0, signal.SIGKILL)


def called(_: object, *arguments: object) -> None:
    """The checker would call the reference next, which may import a package only then."""
    try:
        sys.modules["reference"].ref_kernel(*arguments)
    except ImportError:
        raise
    except Exception:
        pass
    reached()


USES = "getattribute bool index float str len iter getitem eq lt gt hash add radd sub rsub mul rmul rfloordiv"
Anything = type("Anything", (), {f"__{use}__": reached for use in USES.split()} | {"__call__": called})
__dir__ = reached


def __getattr__(name: str) -> object:
    if name == "__all__":
        reached()
    if name.startswith("__"):
        raise AttributeError(name)
    return Anything()
