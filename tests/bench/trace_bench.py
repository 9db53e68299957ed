"""Trace conversion.

`kernelpad trace` on made-up Kineto traces: a Python call, an operator, a launch, a kernel and an arrow for each step,
laid out as PyTorch writes them. Speeds count the input, a plain file that has just been written. At 10 GB the
limit of 3,000,000 arrows applies, and at both sizes the default metadata budget does. It needs 20 GB in `TMPDIR`.
"""

import json
import os
import random

from measuring import Row, at_least, under
from support import KERNELPAD

MEGABYTES_PER_SECOND = at_least(100)
PEAK_MIB = under(300)
STEPS_PER_BLOCK = 10_000
# Stands for the block's number in times and ids, so that one block's text serves for all.
BLOCK = "@@@@@"


def slice_text(category, name, track, start, duration, args):
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {track},\n'
        f'    "ts": 700{BLOCK}{start:010.3f}, "dur": {duration:.3f},\n    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def flow_text(phase, number, track, start):
    return (
        f'  {{\n    "ph": "{phase}", "id": {number}, {track}, "ts": 700{BLOCK}{start:010.3f},\n'
        '    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  },\n'
    )


def step_texts(number, rng):
    """A Python call, its operator, and the launch and kernel of that, laid out as PyTorch writes them."""
    step = f"{BLOCK}{number:04}"
    host, gpu = '"pid": 4242, "tid": 4242', '"pid": 0, "tid": 7'
    start, kind, rows = number * 100 + rng.random(), rng.randrange(200), rng.randrange(1, 4096)
    call = f'"Python parent id": null, "Python id": {step}, "Ev Idx": {step}'
    shapes = (
        f'"External id": {step},"Record function id": 0, "Concrete Inputs": ["", "", "1"], '
        f'"Input type": ["float", "float", "Scalar"], "Input Strides": [[512, 1], [1], []], '
        f'"Input Dims": [[{rows}, 512], [512], []], "Ev Idx": {step}'
    )
    launch = f'"External id": {step}, "cbid": 211, "correlation": {step}'
    kernel = (
        f'"External id": {step}, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {step}, '
        f'"registers per thread": 32, "shared memory": 0, "blocks per SM": {rows / 108:.6f}, '
        f'"warps per SM": {rows / 27:.6f}, "grid": [{rows}, 1, 1], "block": [128, 1, 1], '
        '"est. achieved occupancy %": 100'
    )
    name = (
        f"void at::native::vectorized_elementwise_kernel<{kind}, at::native::CUDAFunctor_add<float>, "
        "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)"
    )
    return (
        slice_text("cpu_op", f"aten::op_{kind}", host, start + 5, 50 + rng.random(), shapes),
        slice_text("python_function", f"model.py({kind}): forward", host, start, 80 + rng.random(), call),
        slice_text("kernel", name, gpu, start + 40, 30 + rng.random(), kernel)
        + flow_text("f", step, gpu, start + 40)
        + slice_text("cuda_runtime", "cudaLaunchKernel", host, start + 10, 9 + rng.random(), launch)
        + flow_text("s", step, host, start + 10),
    )


def write_trace(path, megabytes):
    """Returns its true size in MB."""
    rng = random.Random(1)
    steps = [step_texts(number, rng) for number in range(STEPS_PER_BLOCK)]
    pieces = "".join(text for kind in zip(*steps, strict=True) for text in kind).encode().split(BLOCK.encode())
    with path.open("wb") as file:
        file.write(b'{\n"schemaVersion": 1,\n"baseTimeNanoseconds": 1790857026000000000,\n"traceEvents": [\n')
        block = 10_000
        while file.tell() < megabytes * 1e6:
            file.write(str(block).encode().join(pieces))
            block += 1
        file.write(b'{"ph": "i", "name": "Record Window End", "pid": "", "tid": "", "ts": 70010000000000}\n]\n}\n')
        # So that writing it out does not compete with what is measured.
        file.flush()
        os.fsync(file.fileno())
        return file.tell() / 1e6


def convert(bench, source, output):
    usage = bench.run([KERNELPAD, "trace", source, "-o", output, "--json"], env={"TMPDIR": bench.folder})
    assert json.loads(usage.stdout)["kernels"]
    (bench.folder / output).unlink()
    return usage


def rows(work, megabytes, runs):
    yield Row(work, "MB/s", [megabytes / run.seconds for run in runs], target=MEGABYTES_PER_SECOND)
    yield Row("Its peak memory", "MiB", [run.peak_mib for run in runs], target=PEAK_MIB, summary=max)


def measure(bench):
    source = bench.folder / "kineto.json"
    size = write_trace(source, 1 if bench.quick else 1000)
    [runs] = bench.alternate(3, lambda: convert(bench, source, "trace.json.gz"))
    yield from rows("1 GB, written with gzip", size, runs)

    size = write_trace(source, 1 if bench.quick else 10_000)
    yield from rows("10 GB, written with gzip", size, [convert(bench, source, "trace.json.gz")])
