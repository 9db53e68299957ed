"""Delays each call of the kernel by a known time, inside the harness. runner/audit/timer_check.hpp says why."""

from __future__ import annotations

import functools
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

TRIAL_CYCLES, TRIALS = 4_000_000, 5


def delay_on_device(seconds: float) -> Callable[[], object]:
    """A harness may leave the host's time out, but it must count a kernel on the current stream."""
    import torch

    def trial() -> None:
        torch.cuda._sleep(TRIAL_CYCLES)
        torch.cuda.synchronize()

    cycles_per_second = TRIAL_CYCLES / min(timeit.repeat(trial, number=1, repeat=TRIALS))
    return functools.partial(torch.cuda._sleep, int(seconds * cycles_per_second))


def after(wait: Callable[[], object], kernel: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(kernel)
    def delayed(*arguments: object, **keywords: object) -> object:
        wait()
        return kernel(*arguments, **keywords)

    return delayed


class KernelDelayer:
    """Wraps the kernel once its module has been loaded. The description is `MODULE.KERNEL host|device NANOSECONDS`."""

    def __init__(self, description: str) -> None:
        function, self.place, nanoseconds = description.rsplit(maxsplit=2)
        self.module, _, self.kernel = function.rpartition(".")
        self.seconds = float(nanoseconds) / 1e9

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if name != self.module:
            return None
        others = (
            finder for finder in sys.meta_path if not isinstance(finder, KernelDelayer) and hasattr(finder, "find_spec")
        )
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec is not None:
            loader: Any = spec.loader
            loader.exec_module = functools.partial(self.load, loader.exec_module)
        return spec

    def load(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        # The delay is made first, since the submission may change the clocks.
        wait = delay_on_device(self.seconds) if self.place == "device" else functools.partial(time.sleep, self.seconds)
        execute(module)
        loaded, kernel_name = sys.modules[self.module], self.kernel

        def look_up(owner: object, name: str) -> object:
            found = plain_type.__getattribute__(owner, name)
            return after(wait, found) if name == kernel_name else found

        # The kernel is wrapped at each look-up, since it may put a compiled version in its own place.
        plain_type: Any = type(loaded)
        loaded.__class__ = type(plain_type.__name__, (plain_type,), {"__getattribute__": look_up})
