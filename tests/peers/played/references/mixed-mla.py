"""Stands in for a reference that needs aiter: attention over an FP8 cache. Like the real one, it waits for a length."""

import torch
from utils import make_match_reference

WIDTH = 32


def generate_input(batchsize, qseqlen, kvseqlen, seed):
    random = {"device": "cuda", "generator": torch.Generator("cuda").manual_seed(seed)}
    cache = {"fp8": torch.randn(batchsize, kvseqlen, WIDTH, **random).to(torch.float8_e4m3fn)}
    return torch.randn(batchsize, qseqlen, WIDTH, **random), cache, torch.full((), kvseqlen, device="cuda")


def ref_kernel(data):
    queries, cache, length = data
    keys = cache["fp8"][:, : length.item()].float()
    return (queries @ keys.mT).softmax(dim=-1) @ keys


check_implementation = make_match_reference(ref_kernel, rtol=0.01, atol=0.01)
