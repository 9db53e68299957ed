"""Finding and watching GPUs, against stand-ins for the vendors' libraries and tools."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from runner_support import AS_IT_COMES, machine_fixture, native_job, python_job
from support import need_program

machine = machine_fixture(*AS_IT_COMES)

pytestmark = pytest.mark.skipif(
    Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists(), reason="a real GPU would answer for the stand-ins"
)

CUDA_DRIVER = """
#include <stdio.h>
#include <stdlib.h>
int cuInit(unsigned flags) { if (getenv("BROKEN")) abort(); return getenv("CUDA_VISIBLE_DEVICES") ? 100 : flags; }
int cuDeviceGetCount(int* count) { puts("a driver's chatter"); *count = 2; return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { snprintf(name, size, "Stand-in H100"); return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) { *value = which == 75 ? 9 : which != 76; return 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { *bytes = 80ul << 30; return 0; }
int cuDeviceGetPCIBusId(char* id, int size, int device) { snprintf(id, size, "0000:%dB:00.0", device); return 0; }
"""

HIP_RUNTIME = """
#include <stdio.h>
#include <string.h>
int hipGetDeviceCount(int* count) { *count = 1; return 0; }
int hipDeviceGetName(char* name, int size, int device) { snprintf(name, size, "Stand-in MI300X"); return 0; }
int hipDeviceTotalMem(size_t* bytes, int device) { *bytes = 192ul << 30; return 0; }
int hipGetDeviceProperties(char* fields, int device) { strcpy(fields + 396, "gfx942:sramecc+:xnack-"); return 0; }
"""

# The third device is not one of the driver's two.
NVIDIA_SMI = """
case "$1" in
*=name,compute_cap,memory.total,driver_version,pci.bus_id) echo 'NVIDIA L4, 8.9, 23034, 570.144, 00000000:0B:00.0' ;;
*=pci.bus_id,clocks.sm,clocks.mem,temperature.gpu,power.draw,utilization.gpu,clocks_throttle_reasons.active)
    echo "00000000:0B:00.0, 1980, 2619, 41, 71.5, ${BUSY:-0}, ${THROTTLE:-0x0000000000000001}"
    echo '00000000:1B:00.0, 345, 2619, [N/A], [N/A], 0, [Not Supported]'
    echo '00000000:2B:00.0, 1980, 2619, 80, 700, 100, 0x0000000000000020' ;;
esac
"""


def gpu_facts(description):
    system, machine = description["system"], description["machine"]
    return system["runtime"], system["gpu"], system["device_count"], machine.get("gpu_arch")


def test_tools_that_fail_or_say_nothing_mean_no_gpu(machine):
    machine.stand_in("nvidia-smi", "echo 'NVIDIA-SMI has failed, because, it, could, not'; exit 9")
    machine.stand_in("rocm-smi", "echo 'Driver not initialized' >&2")
    description = machine.describe()
    assert gpu_facts(description) == ("CPU", "", 0, None)
    assert description["system"]["platform"].startswith("Linux-") and description["system"]["cpu"]
    assert set(description["toolchains"]) == {"nvcc", "hipcc", "g++", "python3", "ncu", "rocprofv3"}
    version = subprocess.run(["/usr/bin/g++", "-dumpfullversion"], capture_output=True, text=True).stdout
    assert description["toolchains"]["g++"] == version.strip()


def test_the_cuda_driver_is_asked_first_and_nvidia_smi_if_it_breaks(machine):
    driver = machine.install_library("libcuda.so.1", CUDA_DRIVER)
    machine.stand_in("nvidia-smi", NVIDIA_SMI)
    description = machine.describe(**driver)
    assert gpu_facts(description) == ("CUDA", "Stand-in H100", 2, "90")
    assert (description["machine"]["gpu_memory_bytes"], description["machine"]["driver_version"]) == (
        160 << 30,
        "570.144",
    )
    assert gpu_facts(machine.describe(**driver, BROKEN=1)) == ("CUDA", "NVIDIA L4", 1, "89")
    assert gpu_facts(machine.describe(**driver, CUDA_VISIBLE_DEVICES="")) == ("CPU", "", 0, None)


def test_on_a_machine_with_both_vendors_the_job_chooses(machine):
    machine.install_library("libcuda.so.1", CUDA_DRIVER)
    drivers = machine.install_library("libamdhip64.so", HIP_RUNTIME)
    outcome = machine.evaluate(python_job(runtime="ROCm"), **drivers).expect("passed")
    assert gpu_facts(outcome.result) == ("ROCm", "Stand-in MI300X", 1, "gfx942")


@pytest.mark.skipif(Path("/dev/dxg").exists(), reason="HIP may have a device under WSL")
def test_hip_is_not_loaded_where_it_can_have_no_device_and_the_job_wants_none(machine):
    driver = machine.install_library("libamdhip64.so", HIP_RUNTIME)
    assert gpu_facts(machine.evaluate(python_job(), **driver).expect("passed").result) == ("CPU", "", 0, None)


@pytest.mark.parametrize(
    ("card", "arch"),
    [({"Card Series": "Instinct", "GFX Version": "gfx942"}, "gfx942"), ({"Card series": "Instinct"}, None)],
)
def test_rocm_smi_is_the_last_resort(machine, card, arch):
    answer = json.dumps({"card0": card, "card1": card, "system": {"Driver version": "6.8.5"}})
    machine.stand_in("rocm-smi", f"echo 'WARNING: low power'; echo '{answer}'")
    assert gpu_facts(machine.describe()) == ("ROCm", "Instinct", 2, arch)


def test_the_state_of_the_jobs_devices_stands_beside_the_timings(machine):
    driver = machine.install_library("libcuda.so.1", CUDA_DRIVER)
    machine.stand_in("nvidia-smi", NVIDIA_SMI)
    quiet = machine.evaluate(python_job(mode="benchmark"), **driver).expect("passed").last
    first, second = quiet["gpu_state"]["after"]
    assert (first["clock_mhz"], first["temperature_celsius"], first["throttling"]) == (1980, 41, [])
    assert (second["device"], second["temperature_celsius"], second["throttling"]) == (1, None, None)
    assert (quiet["gpu_state"]["driver_version"], quiet["warnings"]) == ("570.144", [])

    loaded = machine.evaluate(python_job(mode="benchmark"), **driver, BUSY=97, THROTTLE="0x0000000000000024")
    busy, throttled = loaded.expect("passed").last["warnings"]
    assert "GPU 0 was 97% busy" in busy and "(power cap, thermal slowdown)" in throttled


def test_a_multi_gpu_job_learns_the_device_count_and_needs_enough(machine):
    driver = machine.install_library("libcuda.so.1", CUDA_DRIVER)
    body = "assert int(os.environ['POPCORN_GPUS']) >= case['world_size']"
    keys = {"runtime": "CUDA", "multi_gpu": True, "benchmarks": []}
    machine.evaluate(python_job(body, tests=[{"world_size": 2}], **keys), **driver).expect("passed")
    outcome = machine.evaluate(python_job(body, tests=[{"world_size": 8}], **keys), **driver).expect("no_device")
    assert outcome.last["reason"] == "the task needs 8 CUDA devices and this machine has 2"


def test_python_gets_its_chance_without_the_device(machine):
    passed = machine.evaluate(python_job(runtime="CUDA")).expect("passed")
    assert any("has no CUDA device" in warning for warning in passed.result["warnings"])
    failed = machine.evaluate(python_job("raise RuntimeError('Found no driver')", runtime="CUDA")).expect("no_device")
    assert "Found no driver" in failed.run["stderr"]


@pytest.mark.parametrize("keys", [{"runtime": "CUDA"}, {}], ids=["from-kernelpad", "from-kernelbot"])
def test_a_machine_that_is_there_for_its_gpu_runs_nothing_without_it(machine, keys):
    outcome = machine.evaluate(python_job(mode="leaderboard", **keys), KERNELPAD_DEVICE="CUDA").expect("no_device")
    assert (outcome.result["score"], outcome.run["stderr"]) == (None, "this machine has no CUDA device")

    machine.stand_in("nvidia-smi", NVIDIA_SMI)
    machine.evaluate(python_job(mode="leaderboard", **keys), KERNELPAD_DEVICE="CUDA").expect("passed")


def test_a_ranked_stage_waits_for_a_busy_gpu_but_not_for_ever(machine):
    machine.stand_in("nvidia-smi", NVIDIA_SMI)
    variables = {"KERNELPAD_DEVICE": "CUDA", "KERNELPAD_BUSY_TIMEOUT": 1}
    outcome = machine.evaluate(python_job(mode="leaderboard"), **variables, BUSY=97).expect("error")
    assert [run["verdict"] for run in outcome.runs.values()] == ["passed", "passed", "error"]
    assert "GPU 0 is still 97% busy" in outcome.result["error"] and outcome.result["score"] is None

    # The first two stages take five readings of the load.
    log = machine.write("readings", "")
    busy_at_first = f'case "$1" in *utilization*) echo >>{log}; [ $(wc -l <{log}) -le 7 ] && BUSY=97;; esac'
    machine.stand_in("nvidia-smi", busy_at_first + NVIDIA_SMI)
    outcome = machine.evaluate(python_job(mode="leaderboard"), KERNELPAD_DEVICE="CUDA").expect("passed")
    assert [bool(run["warnings"]) for run in outcome.runs.values()] == [False, True, False]


def test_pytorch_builds_for_the_devices_own_instructions_unless_the_operator_chose(machine):
    driver = machine.install_library("libcuda.so.1", CUDA_DRIVER)
    config = python_job("print(json.dumps(os.environ['TORCH_CUDA_ARCH_LIST']))")
    assert machine.evaluate(config, **driver).printed() == "9.0a"
    assert machine.evaluate(config, **driver, TORCH_CUDA_ARCH_LIST="8.0").printed() == "8.0"


def test_cuda_is_built_for_the_device_and_started(machine):
    need_program("nvcc")
    driver = machine.install_library("libcuda.so.1", CUDA_DRIVER)
    hopper = '__global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }\nint answer() { return 42; }'
    outcome = machine.evaluate(native_job(hopper, lang="cu"), **driver, PATH=os.environ["PATH"])
    assert outcome.printed() == 42
    assert "code=sm_90a" in outcome.last["compilation"]["command"]
