"""Measures `kernelpad trace` on a made-up Kineto trace: its speed and its peak memory.

usage: trace_conversion.py KERNELPAD [--megabytes N]
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MIN_MEGABYTES_PER_SECOND = 100
MAX_MEBIBYTES = 300
STEPS_PER_BLOCK = 20_000


def slice_text(category: str, name: str, track: str, start: float, duration: float, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", {track},\n'
        f'    "ts": {start:.3f}, "dur": {duration:.3f},\n    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def flow_text(phase: str, number: int, track: str, start: float) -> str:
    return (
        f'  {{\n    "ph": "{phase}", "id": {number}, {track}, "ts": {start:.3f},\n'
        '    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  },\n'
    )


def step_texts(step: int, rng: random.Random) -> tuple[str, str, str]:
    """A Python call, its operator, and the launch and kernel of that, laid out as PyTorch writes them."""
    host, gpu = '"pid": 4242, "tid": 4242', '"pid": 0, "tid": 7'
    start, kind, rows = 7e12 + step * 100 + rng.random(), rng.randrange(200), rng.randrange(1, 4096)
    call = f'"Python parent id": null, "Python id": {step + 1}, "Ev Idx": {step}'
    shapes = (
        f'"External id": {step},"Record function id": 0, "Concrete Inputs": ["", "", "1"], '
        f'"Input type": ["float", "float", "Scalar"], "Input Strides": [[512, 1], [1], []], '
        f'"Input Dims": [[{rows}, 512], [512], []], "Ev Idx": {step}'
    )
    launch = f'"External id": {step}, "cbid": 211, "correlation": {step + 1}'
    kernel = (
        f'"External id": {step}, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {step + 1}, '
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
        + flow_text("f", step + 1, gpu, start + 40)
        + slice_text("cuda_runtime", "cudaLaunchKernel", host, start + 10, 9 + rng.random(), launch)
        + flow_text("s", step + 1, host, start + 10),
    )


def write_trace(path: Path, megabytes: int) -> None:
    rng, step = random.Random(1), 0
    with path.open("w") as file:
        file.write('{\n"schemaVersion": 1,\n"traceEvents": [\n')
        while file.tell() < megabytes * 1e6:
            block = [step_texts(step + i, rng) for i in range(STEPS_PER_BLOCK)]
            for kind in zip(*block, strict=True):
                file.write("".join(kind))
            step += STEPS_PER_BLOCK
        file.write('{"ph": "i", "name": "Record Window End", "pid": "", "tid": "", "ts": 7e12}\n],\n')
        file.write('"baseTimeNanoseconds": 1790857026000000000\n}\n')


def convert(kernelpad: str, source: Path, size: int, output: Path, options: list[str]) -> bool:
    started = time.perf_counter()
    command = [kernelpad, "trace", str(source), "-o", str(output), *options]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    seconds = time.perf_counter() - started
    speed, peak = size / 1e6 / seconds, usage.ru_maxrss / 1024
    label = " ".join([source.name, "->", output.name, *options])
    print(
        f"{label:<55} {seconds:5.1f} s {usage.ru_utime + usage.ru_stime:5.1f} CPU s"
        f" {speed:5.0f} MB/s {peak:5.0f} MiB peak {output.stat().st_size / 1e6:5.0f} MB written"
    )
    output.unlink()
    return speed >= MIN_MEGABYTES_PER_SECOND and peak < MAX_MEBIBYTES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernelpad")
    parser.add_argument("--megabytes", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = folder / "kineto.json"
        # In a process of its own, since a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_trace, args=(source, arguments.megabytes))
        writer.start()
        writer.join()
        subprocess.run(["gzip", "--keep", source], check=True)
        size = source.stat().st_size
        print(f"input: {size / 1e6:.0f} MB before compression, which is what the speeds count")
        cases = [
            (source, "trace.json", []),
            (source, "trace.json.gz", []),
            (source.with_suffix(".json.gz"), "trace.json.gz", []),
            (source, "trace.json.gz", ["--metadata-budget", "4096"]),
        ]
        met = [convert(arguments.kernelpad, path, size, folder / output, options) for path, output, options in cases]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
