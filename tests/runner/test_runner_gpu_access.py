"""A job runs only if the GPU that the runner found can be used inside the sandbox too."""

import os
from pathlib import Path

import pytest
from runner_support import AS_IT_COMES, machine_fixture, native_job, python_job

machine = machine_fixture(*AS_IT_COMES)
as_root = machine_fixture(("root", "landlock"))

pytestmark = pytest.mark.skipif(
    Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists(), reason="a real GPU would answer for the stand-ins"
)

NVIDIA_SMI = "echo 'NVIDIA L4, 8.9, 23034, 570.144, 00000000:0B:00.0'"
LISTS_DEVICES = """
driver = ctypes.CDLL("libcuda.so.1")
if not os.fork():
    os._exit(driver.cuInit(0) != 0)
print(json.dumps([os.getuid(), os.wait()[1], driver.cuInit(0)]))
"""


def install_driver(machine, starts="1", devices="1"):
    """Both arguments are C expressions. Error 304 is what the real driver answers if a call to the kernel fails."""
    source = f"""
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int cuInit(unsigned flags) {{
        char comm[64];
        snprintf(comm, sizeof comm, "/proc/self/task/%d/comm", gettid());
        return {starts} ? 0 : 304;
    }}
    int cuDeviceGetCount(int* count) {{ *count = {devices}; return 0; }}
    int hipGetDeviceCount(int* count) {{ *count = {devices}; return 0; }}
    """
    machine.install_library("libamdhip64.so", source)
    return machine.install_library("libcuda.so.1", source)


def keep_root(machine):
    """A tool that only root can read keeps the sandbox from becoming nobody, as a Python under /root does."""
    folder = machine.write("closed/tools/file", "").parent
    folder.parent.chmod(0o700)
    return {"KERNELPAD_SANDBOX_PATHS": folder}


@pytest.mark.parametrize("opens", ['fopen(comm, "wb")', "open(comm, O_WRONLY | O_CREAT | O_TRUNC, 0666) >= 0"])
def test_the_driver_can_name_its_threads_as_root_under_landlock(as_root, opens):
    variables = install_driver(as_root, starts=opens) | keep_root(as_root)
    assert as_root.evaluate(python_job(LISTS_DEVICES, runtime="CUDA"), **variables).printed() == [0, 0, 0]


# The device is another /dev/zero, in a /dev of the test's own.
DEVICE_FILE = """
mount -t tmpfs -o mode=755 none /dev && mkdir -m 1777 /dev/shm && mknod -m 666 /dev/null c 1 3
mknod -m 666 /dev/nvidia0 c 1 5 && mknod -m 666 /dev/urandom c 1 9
"""
READ_ONLY_SETTINGS = """
for path in /proc/sys /proc/sysrq-trigger /proc/irq /proc/bus; do
    if [ -e $path ]; then mount --bind -o ro $path $path; fi
done
"""


def test_root_may_write_proc_only_where_the_kernels_settings_are_read_only(as_root):
    """This driver goes around the C library, and so around the preloaded one."""
    variables = install_driver(as_root, starts="syscall(SYS_openat, 0, comm, O_WRONLY) >= 0") | keep_root(as_root)
    config = python_job(LISTS_DEVICES, runtime="CUDA")
    as_root.mount(DEVICE_FILE + READ_ONLY_SETTINGS)
    assert as_root.evaluate(config, **variables).printed() == [0, 0, 0]

    as_root.mount(DEVICE_FILE)
    if os.access("/proc/sys/kernel/hostname", os.W_OK):
        assert "error 304" in as_root.evaluate(config, **variables).expect("error").result["error"]


@pytest.mark.parametrize(
    ("driver", "keys", "said"),
    [
        ({"starts": 'getenv("OUTSIDE")'}, {"runtime": "CUDA"}, "fails to start, with error 304"),
        ({"starts": 'getenv("OUTSIDE")'}, {}, "fails to start, with error 304"),
        ({"starts": '(getenv("OUTSIDE") || (abort(), 0))'}, {"runtime": "CUDA"}, "killed by SIGABRT"),
        ({"devices": 'getenv("OUTSIDE") ? 2 : 1'}, {"runtime": "ROCm"}, "lists 1 of 2 devices"),
    ],
    ids=["named", "from-kernelbot", "crash", "fewer"],
)
def test_a_gpu_that_the_sandbox_cannot_reach_is_the_machines_fault(machine, driver, keys, said):
    outcome = machine.evaluate(python_job(mode="leaderboard", **keys), **install_driver(machine, **driver), OUTSIDE=1)
    assert said in outcome.expect("error").result["error"]
    assert outcome.result["score"] is None


def test_doctor_finds_that_and_its_cure_works(machine):
    variables = install_driver(machine, starts='getenv("OUTSIDE")') | {"OUTSIDE": 1}
    finding = machine.doctor(**variables)["GPU in the sandbox"]
    assert finding["severity"] == "problem" and "KERNELPAD_SANDBOX_ENV" in finding["cure"]
    assert machine.doctor(**variables, KERNELPAD_SANDBOX_ENV="OUTSIDE")["GPU in the sandbox"]["severity"] == "ok"


def test_a_driver_that_only_nvidia_smi_can_use_stops_the_jobs_that_may_need_it(machine):
    machine.stand_in("nvidia-smi", NVIDIA_SMI)
    driver = install_driver(machine, starts="0")
    assert "fails outside the sandbox too" in machine.evaluate(python_job(), **driver).expect("error").result["error"]
    for config in (python_job(runtime="CPU"), python_job(runtime="CUDA", mode="compile"), native_job()):
        machine.evaluate(config, **driver).expect("passed")


def test_an_amd_gpu_whose_device_file_is_missing_stops_only_the_jobs_that_ask_for_it(as_root):
    as_root.mount("""
    mount -t tmpfs none /sys/class && mkdir -p /sys/class/kfd/kfd/topology/nodes/1
    echo 'gfx_target_version 90402' > /sys/class/kfd/kfd/topology/nodes/1/properties
    """)
    assert "/dev/kfd cannot be opened" in as_root.evaluate(python_job(runtime="ROCm")).expect("error").result["error"]
    as_root.evaluate(python_job()).expect("passed")
