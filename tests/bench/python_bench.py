"""Ranked Python jobs, beside kernelbot's runner.

The tasks are `matmul_py` and, for `torch.compile`, `vectoradd_py` of reference-kernels' `pmpp_v2`, moved to the CPU.
KERNELBOT and REFERENCE_KERNELS name the checkouts. Each time is all of a runner's process. kernelbot's gets a new home
and temporary folder for each job, as in a fresh container. kernelpad's includes the sandbox, and leaves out the audit
unless the row says otherwise. Device time is `timing.device_seconds`; kernelbot holds its device for the whole job.
Each of kernelbot's jobs runs once.
"""

import json
import os
import statistics
from pathlib import Path

from audited_jobs import PATH_WITH_TORCH
from cpu_tasks import move_to_cpu
from measuring import Row, Target, Unavailable, times_less
from runner_jobs import evaluate, new_folder, pack
from support import RUNNER, encode_payload

# PyTorch would use a ccache on PATH, which only costs time when it starts empty.
VARIABLES = {
    "PATH": PATH_WITH_TORCH,
    "TORCH_NO_COMPILER_WRAPPER": 1,
    "KERNELPAD_SANDBOX_ENV": "TORCH_NO_COMPILER_WRAPPER",
}

PLAIN = "import torch\ndef custom_kernel(data): return torch.mm(data[0], data[1], out=data[2])"
COMPILED = "import torch\nadd = torch.compile(lambda a, b: a + b)\ndef custom_kernel(data): return add(*data[:2])"
INLINE = """
from torch.utils.cpp_extension import load_inline
SOURCE = "torch::Tensor product(torch::Tensor a, torch::Tensor b) { return a.mm(b); } // version %d"
module = load_inline("product", SOURCE, functions=["product"], extra_cflags=["-O3"])
def custom_kernel(data): return module.product(*data[:2])
"""


def checkout(variable):
    if not os.environ.get(variable):
        raise Unavailable(f"{variable} names no checkout")
    return Path(os.environ[variable])


def job(bench, task, submission):
    folder = move_to_cpu(checkout("REFERENCE_KERNELS") / "problems/pmpp_v2" / task, new_folder(bench) / task)
    (folder / "submission.py").write_text(submission)
    return pack(bench, folder, folder / "submission.py", "--mode", "leaderboard")


def under_kernelbot(bench, config):
    folder, source = new_folder(bench), checkout("KERNELBOT") / "src"
    (folder / "payload.json").write_text(encode_payload(config))
    variables = {**VARIABLES, "HOME": new_folder(bench), "TMPDIR": new_folder(bench), "PYTHONPATH": source}
    usage = bench.run(["python3", "-B", source / "runners/github-runner.py"], cwd=folder, env=variables)
    assert json.loads((folder / "result.json").read_text())["runs"]["leaderboard"]["run"]["passed"]
    return usage.seconds


def ours(bench, config, cache=None, **variables):
    return evaluate(bench, config, cache or new_folder(bench), **VARIABLES, **variables)


def unaudited(bench, config, cache=None):
    return ours(bench, config | {"audit": False}, cache).seconds


def audited_jobs(bench, config, cache=None, times=3):
    [jobs] = bench.alternate(times, lambda: ours(bench, config, cache))
    assert all(each.result["audit"]["status"] == "confirmed" for each in jobs)
    return jobs


def device_seconds(jobs):
    return [each.result["timing"]["device_seconds"] for each in jobs]


def plain_rows(bench):
    plain = job(bench, "matmul_py", PLAIN)
    baseline, audited = [under_kernelbot(bench, plain)], audited_jobs(bench, plain)
    yield Row("Plain PyTorch, device time with the audit", "s", device_seconds(audited), baseline, times_less(8))
    [alone] = bench.alternate(3, lambda: unaudited(bench, plain))
    yield Row("Plain PyTorch", "s", alone, baseline, times_less(4))
    yield Row("The same with the audit", "s", [each.seconds for each in audited], baseline, times_less(4))

    sizes = [{"m": size, "n": size, "k": size, "seed": size} for size in range(16, 304, 16)]
    many = plain | {"benchmarks": sizes, "ranking_by": "geom"}
    baseline, audited = [under_kernelbot(bench, many)], audited_jobs(bench, many)
    yield Row("18 cases of up to some ms, audited", "s", [each.seconds for each in audited], baseline, times_less(1))

    short = many | {"benchmarks": [{"m": size, "n": size, "k": size, "seed": size} for size in range(8, 44, 2)]}
    baseline, [scored] = [under_kernelbot(bench, short)], bench.alternate(3, lambda: ours(bench, short))
    assert all(each.result["score"] for each in scored)
    yield Row("18 short cases, audited", "s", [each.seconds for each in scored], baseline, times_less(2))


def inline_rows(bench):
    first, second = (job(bench, "matmul_py", INLINE % version) for version in (1, 2))
    baseline, cache = [under_kernelbot(bench, first)], new_folder(bench)
    [fresh] = jobs = audited_jobs(bench, first, cache, times=1)
    yield Row("`load_inline`, device time with the audit", "s", device_seconds(jobs), baseline, times_less(15))
    yield Row("All of that job, the first on a fresh machine", "s", [fresh.seconds], baseline, times_less(1))
    bench.run([RUNNER, "--prepare"], env={**VARIABLES, "KERNELPAD_HOME": cache})
    yield Row(
        "A new submission on a prepared machine", "s", [unaudited(bench, second, cache)], baseline, times_less(2.5)
    )
    yield Row("The same submission again", "s", [unaudited(bench, second, cache)], baseline, times_less(8))


def measure(bench):
    yield from plain_rows(bench)
    compiled = job(bench, "vectoradd_py", COMPILED)
    baseline = [under_kernelbot(bench, compiled)]
    yield Row("`torch.compile`", "s", [unaudited(bench, compiled)], baseline, times_less(2.5))
    yield from inline_rows(bench)

    config = job(bench, "matmul_py", PLAIN) | {"mode": "benchmark"}

    def microseconds(is_warm):
        result = ours(bench, config, KERNELPAD_WARM_START=is_warm).result
        return result["runs"]["benchmark"]["cases"][0]["mean_ns"] / 1e3

    warm, cold = bench.alternate(5, lambda: microseconds(1), lambda: microseconds(0))
    noise = max(abs(each - statistics.median(cold)) for each in cold)
    within = Target(f"within {noise:.0f} µs, as cold ones are", lambda one, other: abs(one - other) <= noise, True)
    yield Row("The kernel's measured time, warm beside cold", "µs", warm, cold, within)
