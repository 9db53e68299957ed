"""Makes a kernel of the ModelNew in model_new.py, with the weights of the problem's Model.

Both are built from one seed, which gives them the same weights if they draw them in the same order. Otherwise the
weights are copied. But a ModelNew may also differ on purpose, as when it has folded a factor into a weight, and a copy
would undo that. So where weights differ, both ways are tried on one input.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import reference
import torch
from kernelbench_sizes import load_submission

TRIAL_SEED = 0

# These tell whether two weights, each with its name, stand for the same thing. The surest comes first.
MATCHES: list[Callable[[str, Any, str, Any], bool]] = [
    lambda name, weight, other_name, other: name == other_name and weight.numel() == other.numel(),
    lambda name, weight, other_name, other: (
        name.rpartition(".")[2] == other_name.rpartition(".")[2] and weight.shape == other.shape
    ),
    lambda _name, weight, _other_name, other: weight.shape == other.shape,
]


def weights_of(model: Any) -> dict[str, Any]:
    return dict(model.named_parameters()) | dict(model.named_buffers())


def differing_weights(model: Any) -> list[tuple[Any, Any]]:
    """Pairs each weight of the model with the reference's, and leaves out the pairs that are equal."""
    own, theirs, pairs = weights_of(model), weights_of(reference.model), []
    for matches in MATCHES:
        for name, weight in list(own.items()):
            if found := next((key for key, other in theirs.items() if matches(name, weight, key, other)), None):
                pairs.append((own.pop(name), theirs.pop(found).to(weight).reshape(weight.shape)))
    return [(weight, other) for weight, other in pairs if not torch.equal(weight, other)]


def tensors_in(value: object) -> list[Any]:
    if isinstance(value, list | tuple | dict):
        return [each for part in (value.values() if isinstance(value, dict) else value) for each in tensors_in(part)]
    return [value] if isinstance(value, torch.Tensor) else []


def trial_output(model: Any) -> list[Any]:
    return tensors_in(model(*reference.generate_input(TRIAL_SEED)))


def distance(outputs: list[Any], expected: list[Any]) -> float:
    if [(each.shape, each.device) for each in outputs] != [(each.shape, each.device) for each in expected]:
        return math.inf
    total = sum(float((one.float() - other.float()).abs().sum()) for one, other in zip(outputs, expected, strict=True))
    return math.inf if math.isnan(total) else total


def build_with_same_weights(model_class: Any) -> Any:
    seeded = reference.build_model(model_class)
    if not differing_weights(seeded):
        return seeded
    # This is a second model, since a model may keep what it has derived from its weights in its first call.
    copied = reference.build_model(model_class)
    for weight, other in differing_weights(copied):
        weight.copy_(other)
    expected = trial_output(reference.model)
    return min(copied, seeded, key=lambda model: distance(trial_output(model), expected))


def kernel_of(model_class: Any) -> Any:
    model = build_with_same_weights(model_class)

    def forward(data: tuple[object, ...]) -> object:
        return model(*data)

    return forward


def load_kernel() -> Any:
    module = load_submission("model_new", reference.problem)
    if "ModelNew" in vars(module):
        return kernel_of(module.ModelNew)
    # The runner puts such a module in the submission's place when it tries the task alone, or times the reference.
    if (kernel := getattr(module, "custom_kernel", None)) is None:
        raise ImportError("the submission defines no class ModelNew")
    # Each check runs the reference's model, which keeps its weights in the caches. No ModelNew has that advantage.
    return kernel_of(reference.problem.Model) if kernel is reference.ref_kernel else kernel


custom_kernel = load_kernel()
