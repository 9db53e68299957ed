"""Serves the pre-compile step's first try, which has no GPU. toolchain/precompile.cpp decides what follows from it."""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

DEVICE_FILES = ("/dev/nvidia", "/dev/kfd", "/dev/dri", "/dev/dxg")
# A script that loads one of these libraries, starts one of these programs or imports one of these packages may go on
# differently if it finds no GPU.
DRIVERS = ("libcuda", "libnvidia-ml", "libamdhip", "libhsa", "nvidia-smi", "rocm-smi", "amd-smi", "rocminfo")
DRIVER_PACKAGES = ("cuda", "cupy", "pycuda", "numba.cuda", "pynvml", "amdsmi", "hip", "jax")

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
WRITE_FILE, READ_FILE, MOVE = 1 << 1, 1 << 2, 1 << 13


def give_up_devices(spec: dict[str, Any]) -> None:
    """Adds a layer of Landlock that allows the files of the first one, except for the GPU's. A fork calls this."""
    import ctypes
    import struct

    library = ctypes.CDLL(None, use_errno=True)

    def call(*arguments: int | bytes) -> int:
        result: int = library.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
        if result < 0:
            raise OSError(ctypes.get_errno(), "cannot give up the GPU")
        return result

    # Unless a layer has a rule for moving files between folders, it forbids that.
    rights = WRITE_FILE | READ_FILE | (MOVE if spec["landlock_version"] > 1 else 0)
    ruleset = call(CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    others = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "shm")]
    for path in (*spec["readable"], *spec["writable"], "/proc", *others):
        with contextlib.suppress(OSError):
            target = os.open(path, os.O_PATH)
            call(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & ~(0 if os.path.isdir(path) else MOVE), target), 0)
            os.close(target)
    call(RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


class AbsentDevice:
    """Answers PyTorch's simplest questions as the GPU would, and notes that the script has asked."""

    def __init__(self, description: str) -> None:
        count, self.arch, self.note = description.split("\n")
        self.count = int(count)
        self.has_noted = False

    def note_question(self) -> None:
        if not self.has_noted:
            self.has_noted = True
            os.close(os.open(self.note, os.O_WRONLY | os.O_CREAT))

    def watch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_question = str(arguments[0]).startswith(DEVICE_FILES)
        elif event in ("ctypes.dlopen", "os.system", "subprocess.Popen"):
            is_question = any(name in str(arguments[:2]) for name in DRIVERS)
        else:
            is_question = event == "import" and arguments[0] in DRIVER_PACKAGES
        # PyTorch loads some of these as it is imported, and asks them nothing.
        if is_question and not is_importing_torch():
            self.note_question()

    def answering(self, function: Callable[..., object], answer: object) -> Callable[..., object]:
        def answer_or_call(*arguments: object, **keywords: object) -> object:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if caller.partition(".")[0] != "torch" or answer is None:
                self.note_question()
            elif caller != "torch.utils.cpp_extension":
                return function(*arguments, **keywords)
            return function(*arguments, **keywords) if answer is None else answer

        return answer_or_call

    def change_torch(self, cuda: Any) -> None:
        answers: dict[str, object] = {"_lazy_init": None}
        if self.count and cuda._is_compiled():
            capability = divmod(int(self.arch), 10) if self.arch.isdigit() else None
            answers |= {"is_available": True, "device_count": self.count, "get_device_capability": capability}
        for name, answer in answers.items():
            setattr(cuda, name, self.answering(getattr(cuda, name), answer))

    def install(self) -> None:
        plain_import = builtins.__import__

        # A finder would not see the packages that a fork server has imported.
        def import_and_look(*arguments: Any, **keywords: Any) -> Any:
            module = plain_import(*arguments, **keywords)
            if builtins.__import__ is import_and_look and "torch.cuda" in sys.modules and not is_importing_torch():
                builtins.__import__ = plain_import
                with contextlib.suppress(AttributeError):
                    self.change_torch(sys.modules["torch.cuda"])
            return module

        builtins.__import__ = import_and_look
        sys.addaudithook(self.watch)


def is_importing_torch() -> bool:
    return bool(getattr(getattr(sys.modules.get("torch"), "__spec__", None), "_initializing", False))
