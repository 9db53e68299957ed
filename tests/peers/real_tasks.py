"""Finds the tasks of reference-kernels, and puts one on the played device with small cases and short loops.

The harness, the checker and, unless it needs aiter, the reference stay the task's own.
"""

import os
import re
from pathlib import Path

import yaml

PLAYED = Path(__file__).with_name("played")

# What replaces the sizes of a task's first test. A task without an entry here is not covered, and its tests fail.
# A call should take well over the played device's resolution, which is some tens of microseconds.
_NVFP4 = {"m": 128, "n": 128, "k": 64}
_PMPP = {
    "conv2d": {"size": 32, "channels": 8},
    "grayscale": {"size": 128},
    "histogram": {"size": 131072},
    "matmul": {"m": 96, "n": 96, "k": 96},
    "prefixsum": {"size": 65535},
    "sort": {"size": 4095},
    "vectoradd": {"size": 1023},
    "vectorsum": {"size": 131071},
}
SIZES = {
    "amd/fp8-mm": {"m": 16, "n": 16},
    "amd/identity": {},
    "amd/mla-decode": {"batchsize": 1, "dim": 16, "dq": 16, "prefill": 4},
    "amd/moe": {"dhidden": 16, "dexpert": 16, "nroutedexperts": 2, "nexpertspertoken": 2, "seqlen": 4},
    "amd_202602/mixed-mla": {"kvseqlen": 16},
    "amd_202602/moe-mxfp4": {"dhidden": 16, "nroutedexperts": 8},
    "amd_202602/mxfp4-mm": {"n": 32, "k": 64},
    "bioml/trimul": {"seqlen": 4, "dim": 16, "hiddendim": 16},
    "helion/causal_conv1d_py": {"D": 64},
    "helion/fp8_quant_py": {},
    **{
        f"helion/gated_deltanet_{name}_py": {"K": 8, "V": 8} for name in ("chunk_fwd_h", "chunk_fwd_o", "recompute_w_u")
    },
    **{f"linalg/{name}": {"batch": 2, "n": 96} for name in ("cholesky_py", "eigh_py", "qr_py", "qr_v2")},
    **{f"nvidia/{name}": _NVFP4 for name in ("modal_nvfp4_dual_gemm", "nvfp4_dual_gemm", "nvfp4_gemm")},
    "nvidia/nvfp4_gemv": {"k": 64},
    "nvidia/nvfp4_group_gemm": {"m": [96, 128], "n": [128, 128], "k": [64, 64]},
    **{f"{family}/{name}_py": sizes for family in ("pmpp", "pmpp_v2") for name, sizes in _PMPP.items()},
    "princeton/cross_entropy_py": {"vocab_size": 64},
}

# Sizes and waits that no case can set. Each pattern is followed by the number to replace.
_CONSTANTS = {
    r"_ITERATIONS_PER_BENCHMARK = ": 2,
    r"\b(WARMUP|BENCH)_ITERS = ": 3,
    # A pause for the GPU to cool, and the seconds of a warm-up.
    r"time\.sleep\(": 0,
    r"perf_counter\(\) - start < ": 0.01,
    # The rows of princeton's task, and the heads and cache length of mla-decode.
    r"\nB = ": 8,
    r"n_heads=|\+ (64|128)\) \* |dim, 128 \* ": 2,
    r"max_seq_len=(?=8192)|\(batchsize, (?=8192)": 1024,
}
_LOOPS = {"range(max_repeats)": "range(4)", "rep_ms=rep_ms": "rep_ms=2"}

_WRONG = """
def spoiled(output):
    return type(output)(map(spoiled, output)) if isinstance(output, (tuple, list)) else {}
"""


def single_gpu_tasks():
    """Their folders below problems/. There are none if REFERENCE_KERNELS is not set."""
    if not os.environ.get("REFERENCE_KERNELS"):
        return []
    problems = Path(os.environ["REFERENCE_KERNELS"]) / "problems"
    files = [file for file in problems.rglob("task.yml") if not yaml.safe_load(file.read_text()).get("multi_gpu")]
    return sorted(str(file.parent.relative_to(problems)) for file in files)


def _kernels(task):
    """The functions that a submission defines, each with its counterpart in the reference."""
    if task == "princeton/cross_entropy_py":
        return {f"cross_entropy_{way}": f"reference_{way}" for way in ("forward", "backward")}
    return {"custom_kernel": "ref_kernel"}


def right_submission(task):
    return "".join(f"from reference import {theirs} as {ours}\n" for ours, theirs in _kernels(task).items())


def wrong_submission(task):
    kernels = (
        f"def {ours}(*data): return spoiled(reference.{theirs}(*data))" for ours, theirs in _kernels(task).items()
    )
    # Larger reflectors overflow to NaN in the checker of a QR task, and one of those checkers then accepts them.
    spoiled = "output.roll(1, -1)" if task.startswith("linalg/qr") else "output * 2 + 1"
    return "\n".join(["import reference", _WRONG.format(spoiled), *kernels, ""])


def _shortened(text):
    for before, number in _CONSTANTS.items():
        text = re.sub(rf"(?P<before>{before})[\d_.]+", rf"\g<before>{number}", text)
    for loop, short in _LOOPS.items():
        text = text.replace(loop, short)
    return text


def put_on_played_device(problems, task, folder):
    """Writes the task into a new folder, with one small test and two benchmarks."""
    assert task in SIZES, f"{task} is not covered: give it small sizes in real_tasks.py"
    definition = yaml.safe_load((problems / task / "task.yml").read_text())
    modules = ["played_device", *["played_nvidia"] * task.startswith("nvidia/")]
    texts = {f"{name}.py": (PLAYED / f"{name}.py").read_text() for name in ("played_queue", *modules)}
    submission = []
    for file in definition["files"]:
        if file["source"] == "@SUBMISSION@":
            submission.append(file)
            continue
        text = _shortened((problems / task / file["source"]).read_text())
        if file["name"] == "reference.py" and "import aiter" in text.replace("from aiter", "import aiter"):
            text = (PLAYED / "references" / f"{Path(task).name}.py").read_text()
        texts[file["name"]] = f"import {', '.join(modules)}\n{text}"

    folder.mkdir(parents=True)
    for name, text in texts.items():
        (folder / name).write_text(text)
    definition["files"] = [*submission, *({"name": name, "source": name} for name in texts)]
    case = definition["tests"][0] | SIZES[task]
    # The two benchmarks must differ, so that each can be told by its spec.
    key = "seed" if "seed" in case else next(iter(case))
    definition.update(tests=[case], benchmarks=[dict(case), case | {key: case[key] + 8}])
    for unused in ("templates", "gpus"):
        definition.pop(unused, None)
    (folder / "task.yml").write_text(yaml.safe_dump(definition, sort_keys=False))
    return folder
