"""Stands in for a reference that needs aiter: a product with weights of four bits, in PyTorch's packed type."""

import torch
from utils import make_match_reference


def generate_input(m, n, k, seed):
    random = {"device": "cuda", "generator": torch.Generator("cuda").manual_seed(seed)}
    weights = torch.randint(256, (n, k // 2), dtype=torch.uint8, **random).view(torch.float4_e2m1fn_x2)
    exponents = torch.randint(120, 126, (n, 1), dtype=torch.uint8, **random).view(torch.float8_e8m0fnu)
    return torch.randn(m, k, dtype=torch.bfloat16, **random), weights, exponents


def ref_kernel(data):
    rows, weights, exponents = data
    codes = weights.view(torch.uint8)
    return (rows.float() @ (torch.cat([codes & 15, codes >> 4], dim=1) * exponents.float()).T).bfloat16()


check_implementation = make_match_reference(ref_kernel, rtol=0.01, atol=0.01)
