"""The name of the machine and the digest of the task, as a result gives them."""

import json
import socket

import pytest
from runner_support import AS_IT_COMES, machine_fixture, python_job
from test_runner_devices import CUDA_DRIVER, HIP_RUNTIME, pytestmark  # noqa: F401

machine = machine_fixture(*AS_IT_COMES)

CUDA_UUID = """
int cuDeviceGetUuid(char* bytes, int device) { for (int i = 0; i < 16; ++i) bytes[i] = 0xf0 + i - device; return 0; }
"""
HIP_UUID = """
#include <stdlib.h>
int hipDeviceGetUuid(char* bytes, int device) { strncpy(bytes, getenv("UUID"), 16); return 0; }
"""
NVIDIA_SMI = """
[ "$1" = --query-gpu=pci.bus_id,uuid ] || exit 1
echo '00000000:2B:00.0, GPU-of-another'
echo '00000000:0B:00.0, GPU-of-the-tool'
"""


def name_of(machine, **variables):
    return machine.describe(**variables)["machine"]["name"]


def test_the_operators_name_comes_first_and_the_hosts_last(machine):
    assert name_of(machine) == name_of(machine, KERNELPAD_MACHINE_NAME=" ") == socket.gethostname()
    driver = machine.install_library("libcuda.so.1", CUDA_DRIVER + CUDA_UUID)
    assert name_of(machine, **driver) == "GPU-f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff"
    assert name_of(machine, **driver, KERNELPAD_MACHINE_NAME="rack 7 é\n") == "rack 7 é"


def test_nvidia_smi_gives_the_uuid_that_the_driver_lacks(machine):
    driver = machine.install_library("libcuda.so.1", CUDA_DRIVER)
    assert name_of(machine, **driver) == socket.gethostname()
    machine.stand_in("nvidia-smi", NVIDIA_SMI)
    assert name_of(machine, **driver) == "GPU-of-the-tool"


@pytest.mark.parametrize(("uuid", "name"), [("0a1b2c3d4e5f6071", "GPU-0a1b2c3d4e5f6071"), ("XX", socket.gethostname())])
def test_an_amd_gpu_names_the_machine_if_it_has_an_id(machine, uuid, name):
    driver = machine.install_library("libamdhip64.so", HIP_RUNTIME + HIP_UUID)
    result = machine.evaluate(python_job(runtime="ROCm"), **driver, UUID=uuid).expect("passed").result
    assert result["machine"]["name"] == name
    assert len(result["task"]["sha256"]) == 64


def test_rocm_smi_spells_the_id_as_hip_does(machine):
    answer = json.dumps({"card0": {"Card Series": "Instinct", "Unique ID": "0xA1B2C3D4E5F6071"}})
    machine.stand_in("rocm-smi", f"echo '{answer}'")
    assert name_of(machine) == "GPU-0a1b2c3d4e5f6071"
