import os
import time

import torch
from protocol import Case, Lines, WrongOutputError, measure, profile_report
from submission import custom_kernel

EPS = 1e-6
# PyTorch for ROCm answers to "cuda" too.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BUDGET_SECONDS = 3.0 if DEVICE == "cuda" else 0.3
# Twice the largest cache in front of the device's memory.
CACHE_FLUSH = torch.empty(512 << 20 if DEVICE == "cuda" else 4 << 20, dtype=torch.uint8, device=DEVICE)

Input = tuple[torch.Tensor, torch.Tensor]


def generate(case: Case, iteration: int) -> Input:
    generator = torch.Generator(DEVICE).manual_seed(case.seed(iteration))
    x = torch.randn(case["rows"], case["cols"], generator=generator, device=DEVICE) * 10.0 ** case["exponent"]
    return x, torch.rand(case["cols"], generator=generator, device=DEVICE) + 0.5


def check(data: Input, output: object) -> None:
    x, weight = (tensor.double() for tensor in data)
    expected = (x / (x.square().mean(dim=-1, keepdim=True) + EPS).sqrt() * weight).float()
    # A subclass could put off its work until it is compared.
    if type(output) is not torch.Tensor:
        raise WrongOutputError(f"the output is a {type(output).__name__}, expected a Tensor")
    try:
        torch.testing.assert_close(output, expected, rtol=1e-4, atol=1e-6)
    except AssertionError as error:
        raise WrongOutputError(str(error)) from None


def synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def checked_run(data: Input) -> float:
    x, weight = (tensor.clone() for tensor in data)
    CACHE_FLUSH.zero_()
    synchronize()
    start = time.perf_counter_ns()
    output = custom_kernel(x, weight, EPS)
    # For the whole device: work on another stream counts too.
    synchronize()
    elapsed = time.perf_counter_ns() - start
    check(data, output)
    return elapsed


def profile(data: Input) -> Lines:
    if DEVICE == "cuda" and os.environ.get("POPCORN_NCU") == "1":
        # Nsight Compute picks kernels by this range, and cannot share the device with torch.profiler.
        with torch.cuda.nvtx.range("custom_kernel"):
            custom_kernel(*data, EPS)
            synchronize()
        return {}
    with torch.profiler.profile() as profiler:
        custom_kernel(*data, EPS)
        synchronize()
    order = "self_cuda_time_total" if DEVICE == "cuda" else "self_cpu_time_total"
    return profile_report(profiler.key_averages().table(sort_by=order, row_limit=20))


def evaluate(mode: str, case: Case) -> Lines:
    data = generate(case, 0)
    checked_run(data)
    if mode == "benchmark":
        return measure(lambda _: checked_run(data), BUDGET_SECONDS)
    if mode == "leaderboard":
        return measure(lambda iteration: checked_run(generate(case, iteration)), BUDGET_SECONDS)
    return profile(data) if mode == "profile" else {}
