"""What PyTorch runs in nvcc's place must give what nvcc gives."""

import os
import re
import shutil
import sys

import pytest
from runner_support import AS_IT_COMES, machine_fixture, python_job
from support import ROOT, need_program, run_program

machine = machine_fixture(*AS_IT_COMES)

WRAPPER = [sys.executable, ROOT / "runner/toolchain/python/nvcc.py"]
FLAGS = ["-MD", "-MF", "k.d", "-gencode=arch=compute_90a,code=sm_90a", "--compiler-options", "-fPIC", '-DWORD="a b"']
KERNEL = """#ifdef __CUDA_ARCH__
#include "device.h"
#endif
static __device__ int counter;
namespace { __global__ void scale(float* x) { int unused; x[threadIdx.x] *= sizeof WORD + counter++; } }
"""
LAUNCH = "void launch(float* x) { scale<<<1, 32>>>(x); }\n"


def build(folder, compiler, source, flags=()):
    """The exit code, the messages, the dependencies, and the host's and the device's code."""
    (folder / "k.cu").write_text(source)
    (folder / "device.h").write_text("")
    done = run_program([*compiler, *FLAGS, *flags, "-c", "k.cu", "-o", "k.o"], cwd=folder, env=os.environ)
    if done.returncode:
        return 1, done.stdout + done.stderr
    dump = run_program(["objdump", "-dr", "-s", "-j.text", "-j.nv_fatbin", "k.o"], cwd=folder, env=os.environ).stdout
    files = {os.path.realpath(folder / name) for name in re.findall(r"[^\s\\:]+", (folder / "k.d").read_text())}
    return 0, done.stdout + done.stderr, files, dump


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (KERNEL + LAUNCH, []),
        (KERNEL + LAUNCH, ["-gencode=arch=compute_80,code=sm_80"]),
        (KERNEL + "int wrong = nothing;", []),
        ("int host();\n__global__ void k() { host(); }", []),
    ],
    ids=["usual", "two archs", "a fault on the host", "a fault on the device"],
)
def test_it_gives_what_nvcc_gives(tmp_path, source, flags):
    nvcc = need_program("nvcc")
    assert build(tmp_path, WRAPPER, source, flags) == build(tmp_path, [nvcc], source, flags)


def test_a_job_that_builds_an_extension_is_given_it(machine):
    nvcc = need_program("nvcc")
    module = f"""
    # As cpp_extension does it.
    open("k.cu", "w").write({"__global__ void k() {}"!r})
    subprocess.run(os.environ["PYTORCH_NVCC"] + " -c k.cu -o k.o", shell=True, check=True)
    """
    path = f"{os.path.dirname(shutil.which(nvcc))}:/usr/bin:/bin"
    machine.evaluate(python_job(module=module, mode="compile"), PATH=path).expect("passed")


@pytest.mark.parametrize(
    ("hip", "is_given"),
    [("hip: Optional[str] = None", True), ("hip: Optional[str] = '7.1.2'", False), ("hip = '6.0'", False)],
)
def test_pytorch_for_rocm_is_left_to_find_hipcc(machine, hip, is_given):
    machine.write("site/torch/__init__.py", "")
    machine.write("site/torch/version.py", f"__all__ = ['hip']\n__version__ = '2.10.0'\n{hip}\n")
    config = python_job("print(json.dumps('PYTORCH_NVCC' in os.environ))  # For cpp_extension.")
    assert machine.evaluate(config, PYTHONPATH=machine.root / "site").printed() == is_given
