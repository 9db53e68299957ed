from collections.abc import Callable

import torch

# PyTorch for ROCm answers to "cuda" too.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Input = tuple[torch.Tensor, torch.Tensor, float]


def generate_input(rows: int, cols: int, exponent: int, seed: int) -> Input:
    generator = torch.Generator(DEVICE).manual_seed(seed)
    x = torch.randn(rows, cols, generator=generator, device=DEVICE) * 10.0**exponent
    return x, torch.rand(cols, generator=generator, device=DEVICE) + 0.5, 1e-6


def run_kernel(kernel: Callable[..., torch.Tensor], data: Input) -> torch.Tensor:
    return kernel(*data)


def ref_kernel(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    x = x.double()
    return (x / (x.square().mean(dim=-1, keepdim=True) + eps).sqrt() * weight).float()
