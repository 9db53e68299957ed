"""Imports and the pre-compile step cannot open the GPU, unless the step needs it and holds the lease."""

import os
import shutil
from pathlib import Path

import pytest
from runner_support import machine_fixture, python_job
from support import TOOLS, need_program

machine = machine_fixture(("root", "bubblewrap"), ("root", "landlock"))
one_level = machine_fixture(("root", "bubblewrap"))

# The GPU is another /dev/zero, in a /dev of the test's own.
DEVICE_FILES = """
mount -t tmpfs -o mode=755 none /dev && mkdir -m 1777 /dev/shm
mknod -m 666 /dev/null c 1 3 && mknod -m 666 /dev/zero c 1 5 && mknod -m 666 /dev/full c 1 7
mknod -m 666 /dev/random c 1 8 && mknod -m 666 /dev/urandom c 1 9 && mknod -m 666 /dev/tty c 5 0
mknod -m 666 /dev/nvidia0 c 1 5
"""

DRIVER = """
#include <fcntl.h>
#include <stdio.h>
int cuInit(unsigned flags) { return open("/dev/nvidia0", O_RDWR | O_CLOEXEC | %s) < 0 ? 100 : 0; }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { snprintf(name, size, "Stand-in L4"); return 0; }
int cuDeviceGetAttribute(int* out, int which, int device) { *out = which == 75 ? 8 : which == 76 ? 9 : 1; return 0; }
"""

# It goes around Python's own open(), as a driver does.
CAN_OPEN = """
import ctypes, os
def can_open():
    descriptor = ctypes.CDLL(None).open(b"/dev/nvidia0", os.O_RDWR)
    return descriptor >= 0 and not os.close(descriptor)
"""

TORCH = {
    "__init__.py": f"{CAN_OPEN}\nfrom torch import cuda\n",
    "cuda/__init__.py": """
import torch
def _is_compiled(): return True
def is_available(): return torch.can_open()
def device_count(): return int(is_available())
def _lazy_init(): assert is_available(), "Found no NVIDIA driver"
def get_device_capability(): return _lazy_init() or (8, 9)
""",
    "utils/cpp_extension.py": """
import os, torch
def _run_ninja_build(source):
    assert source != "wrong", "it does not compile"
def load(*_, **__): pass
def load_inline(source):
    torch.cuda.is_available()
    _run_ninja_build(source)
    # As PyTorch's builds are, this one is kept in the home folder and repeated if its command has changed.
    built = os.path.expanduser(f"~/.cache/torch_extensions/{source} for {os.environ['TORCH_CUDA_ARCH_LIST']}")
    if source and not os.path.exists(built):
        os.makedirs(os.path.dirname(built), exist_ok=True)
        with open(built, "w") as file:
            file.write("without the GPU" if "KERNELPAD_ABSENT_DEVICE" in os.environ else "with the GPU")
    return source and {os.path.basename(built): open(built).read()}
""",
}
AGAIN = "runs again, with the GPU"


def add_gpu(machine, open_flags="0"):
    machine.mount(DEVICE_FILES)
    for name, text in TORCH.items():
        machine.write(f"packages/torch/{name}", text)
    driver = machine.install_library("libcuda.so.1", DRIVER % open_flags)
    return {**driver, "PYTHONPATH": machine.root / "packages"}


def test_only_the_stages_can_open_the_gpu(machine):
    script = """
    import multiprocessing, torch
    if __name__ == "__main__":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            json.dump([torch.can_open(), pool.apply(torch.can_open)], open("as-script", "w"))
        # All else is allowed as before.
        os.renames("as-script", "moved/as-script")
        open("/dev/shm/file", "w").close(), open("/tmp/file", "w").close()
    """
    body = """
    as_script = json.load(open("moved/as-script"))
    print(json.dumps([torch.OPENED_AT_IMPORT, as_script, torch.can_open()]))
    """
    variables = add_gpu(machine)
    machine.write("packages/torch/__init__.py", TORCH["__init__.py"] + "OPENED_AT_IMPORT = can_open()")
    outcome = machine.evaluate(python_job(body, module=script, mode="benchmark"), **variables)
    at_import, as_script, in_stage = outcome.printed()
    assert (as_script, in_stage) == ([False, False], True)
    # Landlock cannot grant a process's forks more than the process has.
    assert at_import == (machine.isolation == "landlock")
    assert [phase["warm"] for phase in outcome.result["timing"]["phases"][-2:]] == [True, True]
    assert AGAIN not in outcome.log


BUILDS = "import torch\nfrom torch.utils.cpp_extension import load_inline\n"


@pytest.mark.parametrize(
    ("script", "built", "runs_again"),
    [
        ("built = load_inline('kernel')", {"kernel for 8.9+PTX": "without the GPU"}, False),
        ("built = load_inline('kernel')\ntorch.cuda._lazy_init()", {"kernel for 8.9+PTX": "without the GPU"}, True),
        (
            "built = torch.cuda.is_available() and load_inline('sm_%d%d' % torch.cuda.get_device_capability())",
            {"sm_89 for 8.9+PTX": "without the GPU"},
            True,
        ),
        (
            "built = load_inline('kernel' if torch.can_open() else 'wrong')",
            {"kernel for 8.9+PTX": "with the GPU"},
            True,
        ),
        ("built = load_inline('-arch=native')", {"-arch=native for 8.9+PTX": "with the GPU"}, False),
    ],
    ids=["plain", "warms up", "asks PyTorch", "asks the driver", "native"],
)
def test_an_extension_is_built_without_the_gpu_where_that_gives_the_same(one_level, script, built, runs_again):
    config = python_job("print(json.dumps(built))", module=BUILDS + script)
    outcome = one_level.evaluate(config, **add_gpu(one_level))
    assert (outcome.printed(), AGAIN in outcome.log) == (built, runs_again)


def test_a_compile_error_needs_no_gpu_if_nothing_looked_for_one(one_level):
    variables, config = add_gpu(one_level), python_job(module=BUILDS + "load_inline('wrong')")
    assert AGAIN not in one_level.evaluate(config, **variables).expect("compile_error").log
    # Without the cache, the paths that the step looks up are not logged.
    assert AGAIN in one_level.evaluate(config, **variables, KERNELPAD_CACHE_LIMIT=0).expect("compile_error").log


def test_what_a_script_wrote_for_want_of_the_gpu_is_not_kept(machine):
    script = """
    import torch
    if not os.path.exists("choice"):
        try:
            choice = torch.cuda._lazy_init() or "GPU"
        except AssertionError:
            choice = "CPU"
        json.dump(choice, open("choice", "w"))
    """
    config = python_job("print(open('choice').read())", module=script)
    assert machine.evaluate(config, **add_gpu(machine)).printed() == "GPU"


def test_a_driver_that_follows_no_symlink_costs_only_the_warm_start(one_level):
    body = "print(json.dumps(ctypes.CDLL('libcuda.so.1').cuInit(0)))"
    outcome = one_level.evaluate(python_job(body, module="import torch"), **add_gpu(one_level, "O_NOFOLLOW"))
    assert outcome.printed() == 0
    assert "driver does not work in a fork server" in outcome.result["timing"]["why_cold"]


REAL_EXTENSION = """
import torch
from torch.utils.cpp_extension import load_inline
load_inline("twice", "", "__global__ void twice(float* x) { *x *= 2; }", no_implicit_headers=True,
            is_python_module=False, verbose=True)
"""


def test_pytorchs_cuda_build_compiles_without_the_gpu_what_a_stage_then_finds_built(one_level):
    python = TOOLS / "torch-cuda/bin/python3"
    if not python.exists():
        pytest.skip("scripts/install-tools --torch-cuda installs what it needs")
    need_program("nvcc")
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    variables = add_gpu(one_level) | {"PYTHONPATH": "", "PATH": f"{python.parent}:{os.environ['PATH']}"}
    variables |= {"CUDA_HOME": toolkit, "LD_LIBRARY_PATH": f"{variables['LD_LIBRARY_PATH']}:{toolkit}/lib64"}
    outcome = one_level.evaluate(python_job(module=REAL_EXTENSION), **variables).expect("passed")
    assert AGAIN not in outcome.log and "code=sm_89" in outcome.last["compilation"]["stdout"]
    assert "ninja: no work to do" in outcome.run["stdout"]
