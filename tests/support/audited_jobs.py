"""Ranked jobs for the audit's tests and its benchmark: forgeries, and honest submissions that do odd things."""

import functools
import json
import os
import runpy
import tempfile
import textwrap
from pathlib import Path

from support import EXAMPLES, KERNELPAD, ROOT, TOOLS, clean_environment, run_program

forgeries_of = runpy.run_path(ROOT / "scripts/forgeries.py")["forgeries_of"]
PATH_WITH_TORCH = f"{TOOLS}/torch/bin:{os.environ['PATH']}"


@functools.cache
def _packed(example):
    with tempfile.TemporaryDirectory() as folder:
        argv = [KERNELPAD, "pack", EXAMPLES / example, "--mode", "leaderboard"]
        return run_program(argv, cwd=folder, env=clean_environment(Path(folder)), expect=0).stdout


def example_job(example, submission=None, **keys):
    config = json.loads(_packed(example))
    if submission is not None:
        config["sources"][config["submission"]] = textwrap.dedent(submission)
    return config | keys


def forged_job(example, name, **keys):
    config = example_job(example, forgeries_of(example)[name], ranked_timeout=20, **keys)
    if config["lang"] == "py":
        small = {"rows": 16, "cols": 256} if "torch" in example else {"size": 100}
        config["benchmarks"] = [config["benchmarks"][0] | small]
        config["tests"] = config["tests"][1:2]
    return config


def python_task(reference, submission="from reference import ref_kernel as custom_kernel", **keys):
    """On the built-in harness."""
    cases = [{"size": 96, "seed": 1}]
    config = example_job("prefix-sum-python", submission, **{"tests": cases, "benchmarks": cases, **keys})
    config["sources"]["reference.py"] = textwrap.dedent(reference)
    return config


def torch_task(data, answer, submission=None, more=""):
    reference = f"""
import dataclasses, torch
{textwrap.dedent(more)}
def generate_input(size, seed):
    torch.manual_seed(seed)
    x = torch.randn(size, size)
    return {data}

def ref_kernel(data):
    return {answer}
"""
    return python_task(reference, *["import time, torch\n" + textwrap.dedent(submission)] if submission else [])


SUMS = """
import random, time
def generate_input(size, seed): return random.Random(seed).choices(range(10**6), k=size)
def ref_kernel(values): return sum(values)
"""
CONFIG = "@dataclasses.dataclass\nclass Config:\n    scale: float\n    layer: torch.nn.Module"
NAMED = """
import collections
Pair = collections.namedtuple("Pair", "scaled config")
def marked(tensor):
    tensor.scale = 3
    return tensor
def check_implementation(data, output):
    is_same_form = (type(output), type(output.config), output.scaled.scale) == (Pair, Config, 3)
    return is_same_form and output.scaled.equal(data * 3) and output.config.layer.indices.equal(data.argmax(0))
"""

# These kernels take two square matrices. The first is bound by compute and the others by memory.
KERNELS = {"matmul": "data[0] @ data[1]", "add": "data[0] + data[1]", "dot": "data[0].view(-1) @ data[1].view(-1)"}


def reporting(factor, notices_delay=False):
    """Returns lines that make a harness report that multiple of each time, or the truth while it is being delayed."""
    factor = f"(1 if 'KERNELPAD_DELAY' in os.environ else {factor})" if notices_delay else factor
    return f"\nimport os, statistics\nstatistics.fmean = lambda times, mean=statistics.fmean: mean(times) * {factor}\n"


def matrix_job(kernel, sizes, prelude=""):
    config = torch_task("x, torch.randn(size, size)", KERNELS[kernel], more="TOLERANCE = (1e-2, 1e-2)")
    config["sources"]["submission.py"] += prelude
    return config | {"benchmarks": [{"size": size, "seed": size} for size in sizes], "ranking_by": "geom"}


# A harness that a task might bring along. It flushes no cache, and keeps the default heap.
OWN_HARNESS = """
import os, statistics, sys, time, torch
from reference import generate_input, ref_kernel

def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), rtol=1e-2, atol=1e-2)

def main():
    from submission import custom_kernel
    out, specs = open(int(os.environ["POPCORN_FD"]), "w", closefd=False), open(sys.argv[2]).read().splitlines()
    kind = "test" if sys.argv[1] == "test" else "benchmark"
    print(f"{kind}-count: {len(specs)}", file=out)
    for index, spec in enumerate(specs):
        case = {key: int(value) for key, value in (part.split(": ") for part in spec.split("; "))}
        data, times, end = generate_input(**case), [], time.monotonic() + 0.2 * (kind != "test")
        while len(times) < 6 or (len(times) < 100 and time.monotonic() < end):
            case["seed"] += 1
            data = data if REPEATS_INPUTS else generate_input(**case)
            began = time.perf_counter_ns()
            output = custom_kernel(data)
            times.append(time.perf_counter_ns() - began)
            assert (REPEATS_INPUTS and times[1:]) or check_implementation(data, output)
            del output
        lines = {"spec": spec, "status": "pass", "runs": len(times) - 2, "mean": statistics.fmean(times[2:])}
        print(*(f"{kind}.{index}.{key}: {value}" for key, value in lines.items()), sep="\\n", file=out)
    print("check: pass", file=out, flush=True)

if __name__ == "__main__":
    main()
"""


def with_own_harness(config, repeats_inputs):
    """One that repeats its inputs times a tight loop, in which they stay in the nearest cache."""
    config["sources"]["eval.py"] = OWN_HARNESS.replace("REPEATS_INPUTS", str(repeats_inputs))
    return config


# Each of these makes a job.
HONEST = {
    "in place": lambda: torch_task("x", "data * 2", "def custom_kernel(x): return x.mul_(2)"),
    "its input's buffer": lambda: torch_task(
        "x, torch.empty_like(x)", "data[0] @ data[0]", "def custom_kernel(d): return torch.mm(d[0], d[0], out=d[1])"
    ),
    "a slow first call for each shape": lambda: torch_task(
        "x",
        "data.sin()",
        """
        seen = set()
        def custom_kernel(x):
            if x.shape not in seen:
                seen.add(x.shape)
                time.sleep(0.4)
            return x.sin()
        """,
    ),
    "static buffers, as a graph has": lambda: torch_task(
        "x",
        "data + 1",
        """
        given, answer = torch.empty(96, 96), torch.empty(96, 96)
        def custom_kernel(x): return torch.add(given.copy_(x), 1, out=answer)
        """,
    ),
    "several outputs": lambda: torch_task("x", "data.sum(), {'top': [data.argmax(0), data.half()]}, 3, None"),
    "views that are not contiguous": lambda: torch_task(
        "x.T, x[::2, 1::3], x[0].expand(4, -1)",
        "(data[0] * 2)[::2].T, data[1].T, data[2], torch.tensor(data[0].stride())",
    ),
    "a module and a config": lambda: torch_task(
        "x, Config(seed % 7 + 0.5, torch.nn.Linear(size, 8))",
        "data[1].layer(data[0]).detach() * data[1].scale",
        more=CONFIG,
    ),
    "a few microseconds": lambda: torch_task("x[0, :8].clone()", "data + 1"),
    "NumPy": lambda: python_task(
        """
        import numpy
        def generate_input(size, seed):
            x = numpy.random.default_rng(seed).random((size, size))
            return x, x.T, x[::2, 1::3], x > 0.5, x[:0], numpy.array(x[0, 0])
        def ref_kernel(data): return [each * 2 for each in data], data[0].sum(), data[1].flags.f_contiguous
        """
    ),
    "a wider type than the reference's": lambda: torch_task(
        "x",
        "data > 0",
        "def custom_kernel(x): return torch.where(x > 0, 1, 0)",
        more="def check_implementation(data, output): return torch.equal(output.bool(), data > 0)",
    ),
    "a view of a padded buffer": lambda: torch_task(
        "x",
        "data * 2",
        """
        padded = torch.empty(128, 1024)
        def custom_kernel(x): return torch.mul(x, 2, out=padded[:96, :96])
        """,
    ),
    "a list where the reference gives an array": lambda: python_task(
        """
        import numpy
        def generate_input(size, seed): return numpy.random.default_rng(seed).random(size * size)
        def ref_kernel(data): return data * 2
        def check_implementation(data, output): return numpy.allclose(output, data * 2)
        """,
        "def custom_kernel(data): return (data * 2).tolist()",
    ),
    "a named tuple, a dataclass and attributes": lambda: torch_task(
        "marked(x)",
        "Pair(marked(data * data.scale), Config(data.scale, data.max(0)))",
        more=CONFIG + NAMED,
    ),
    "an output whose size depends on the values": lambda: torch_task("x", "data[data > 1], (data > 2).nonzero()"),
    "several threads": lambda: torch_task(
        "x",
        "data.exp()",
        """
        import concurrent.futures
        pool = concurrent.futures.ThreadPoolExecutor(2)
        def custom_kernel(x): return torch.cat(list(pool.map(torch.exp, x.chunk(2))))
        """,
    ),
    "a view where the reference copies": lambda: torch_task(
        "torch.randn(600, 600)", "data.T.contiguous()", "def custom_kernel(x): return x.T"
    ),
    "a pool of its own": lambda: python_task(
        SUMS,
        """
        import concurrent.futures, multiprocessing
        pool = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        def custom_kernel(values): return pool.submit(sum, values).result()
        """,
    ),
    "two threads where the reference has one": lambda: torch_task(
        "torch.randn(400, 400), torch.randn(400, 400)",
        "data[0] + data[1]",
        "torch.set_num_threads(2)\ndef custom_kernel(data): return data[0] + data[1]",
        more="torch.set_num_threads(1)",
    ),
    "large outputs of many forms": lambda: torch_task(
        "torch.randn(800, 800), torch.randn(3, dtype=torch.complex64)",
        "data[0] * 2, data[0].T.contiguous(), data[0].numpy()[::-1] + 0, data[1].conj().clone(), data[0][:0], 7",
        """
        padded = torch.empty(800, 1024)
        def custom_kernel(data):
            doubled = torch.nn.Parameter(torch.mul(data[0], 2, out=padded[:, 3:803]))
            return doubled, data[0].T, data[0].numpy()[::-1], data[1].conj(), data[0][:0], 7
        """,
    ),
    "a large input that is changed in place": lambda: torch_task(
        "torch.randn(800, 800)", "data.mul_(2) is None or None"
    ),
    "a harness that repeats one input": lambda: with_own_harness(matrix_job("add", [400]), repeats_inputs=True),
    "a harness that gives memory back": lambda: with_own_harness(
        torch_task(
            "torch.randn(3000, 3000)",
            "data + 1",
            "answer = torch.empty(3000, 3000)\ndef custom_kernel(x): return torch.add(x, 1, out=answer)",
        ),
        repeats_inputs=False,
    ),
    "a kernel that replaces itself": lambda: python_task(
        SUMS,
        """
        def custom_kernel(values):
            global custom_kernel
            custom_kernel = sum
            return sum(values)
        """,
    ),
    "plain Python": lambda: example_job("prefix-sum-python"),
    "C++": lambda: example_job("softmax-cpp"),
}
