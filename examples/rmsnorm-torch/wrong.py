"""Wrong: eps is added after the square root, not under it, which shows only when x is small."""

import torch


def custom_kernel(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return x / (x.square().mean(dim=-1, keepdim=True).sqrt() + eps) * weight
