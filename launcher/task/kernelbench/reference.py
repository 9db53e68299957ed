"""Makes a task of the KernelBench problem in problem.py.

As in KernelBench, a model is built on the CPU from a fixed seed, stays in training mode, and runs without gradients.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

import torch
from kernelbench_sizes import load_problem

WEIGHT_SEED = 42
TOLERANCE = {"default": (1e-4, 1e-4), torch.float16: (1e-2, 1e-2), torch.bfloat16: (1e-2, 1e-2)}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

torch.set_grad_enabled(False)
problem = load_problem()


def on_device(values: Iterable[object]) -> tuple[object, ...]:
    return tuple(each.to(DEVICE) if isinstance(each, torch.Tensor) else each for each in values)


def build_model(model_class: Any) -> Any:
    torch.manual_seed(WEIGHT_SEED)
    arguments = on_device(problem.get_init_inputs())
    torch.manual_seed(WEIGHT_SEED)
    return model_class(*arguments).to(DEVICE)


model = build_model(problem.Model)


def generate_input(seed: int, **_sizes: object) -> tuple[object, ...]:
    """A case lists the sizes only so that reports show them. The problem has them already."""
    torch.manual_seed(seed)
    if DEVICE != "cpu":
        # The real inputs have gigabytes, which take a CPU many seconds. Some code can make them only there.
        with contextlib.suppress(RuntimeError, TypeError), torch.device(DEVICE):
            return on_device(problem.get_inputs())
    return on_device(problem.get_inputs())


def ref_kernel(data: tuple[object, ...]) -> object:
    return model(*data)
