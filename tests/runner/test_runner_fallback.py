"""Which isolation a machine gets that cannot give the full one, and what it says."""

import uuid

import pytest
from runner_support import BUBBLEWRAP, LANDLOCK, leave_daemon, machine_fixture, native_job, processes_marked, python_job

fallback = machine_fixture(*LANDLOCK)
full = machine_fixture(*BUBBLEWRAP)
as_root = machine_fixture(("root", "bubblewrap"))

NO_NAMESPACES = "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"


def test_without_namespaces_it_falls_back_and_says_so(fallback):
    fallback.stand_in("bwrap", NO_NAMESPACES)
    outcome = fallback.evaluate(native_job(), KERNELPAD_ISOLATION="")
    assert (outcome.printed(), outcome.result["isolation"]) == (42, "landlock")
    assert "No permissions to create new namespace" in outcome.result["warnings"][0]


def test_the_operator_can_demand_the_full_level(fallback):
    fallback.stand_in("bwrap", NO_NAMESPACES)
    outcome = fallback.evaluate(python_job(), KERNELPAD_ISOLATION="bubblewrap").expect("error")
    assert outcome.exit_code == 3
    assert "demands bubblewrap" in outcome.run["stderr"]
    assert fallback.describe(KERNELPAD_ISOLATION="bubblewrap")["isolation"] is None


# This script starts a program under a seccomp filter that gives the answers of gVisor. It has no Landlock (call 444)
# and no pidfd_open (434), and its seccomp() can only load a filter, with no flag but TSYNC.
LIKE_GVISOR = """#!/usr/bin/python3
import ctypes, os, struct, sys
LOAD, IF_EQUAL, IF_ABOVE, RETURN = 0x20, 0x15, 0x25, 0x06
ALLOW, EINVAL, ENOSYS = 0x7FFF0000, 0x50000 | 22, 0x50000 | 38
seccomp = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
steps = [
    (LOAD, 0, 0, 0), (IF_EQUAL, 8, 0, 444), (IF_EQUAL, 7, 0, 434), (IF_EQUAL, 0, 4, seccomp),
    (LOAD, 0, 0, 16), (IF_EQUAL, 0, 3, 1), (LOAD, 0, 0, 24), (IF_ABOVE, 1, 0, 1),
    (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, EINVAL), (RETURN, 0, 0, ENOSYS),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


def imitate_gvisor(machine):
    machine.launcher = [machine.write("like-gvisor", LIKE_GVISOR, 0o755), machine.runner]


def test_with_no_isolation_at_all_a_workflow_refuses_and_a_person_is_warned(fallback):
    fallback.stand_in("bwrap", NO_NAMESPACES)
    imitate_gvisor(fallback)
    refused = fallback.evaluate(python_job(), KERNELPAD_ISOLATION="", GITHUB_ACTIONS="true").expect("error")
    assert "no way to confine" in refused.result["error"]

    marker = str(uuid.uuid4())
    result = fallback.evaluate(python_job(leave_daemon(marker)), KERNELPAD_ISOLATION="").expect("passed").result
    assert result["isolation"] == "none" and "isolation is none" in result["warnings"][0]
    assert not processes_marked(marker)


@pytest.mark.parametrize("level", ["bubblewrap", "none"])
def test_without_seccomps_notifications_jobs_run_and_doctor_says_what_is_weaker(full, level):
    if level == "none":
        full.stand_in("bwrap", NO_NAMESPACES)
    imitate_gvisor(full)
    outcome = full.evaluate(native_job(), KERNELPAD_ISOLATION="")
    assert (outcome.printed(), outcome.result["isolation"]) == (42, level)
    assert any("the build cache is not in use" in warning for warning in outcome.result["warnings"])

    finding = full.doctor(KERNELPAD_ISOLATION="")["seccomp"]
    assert finding["severity"] == "warning" and "build cache" in finding["detail"]
    assert ("Unix sockets" in finding["detail"]) == (level == "none")


def test_doctor_tries_the_last_level_too(as_root):
    as_root.stand_in("bwrap", NO_NAMESPACES)
    as_root.mount("mount -t tmpfs -o ro none /dev/shm")
    finding = as_root.doctor(KERNELPAD_ISOLATION="")["sandbox"]
    assert finding["severity"] == "problem" and "none does not work here" in finding["detail"]
    assert "a writable /dev/shm" in finding["cure"]


@pytest.mark.parametrize(
    "launcher",
    [["unshare", "--map-root-user"], ["setpriv", "--bounding-set=-setuid,-kill,-sys_admin"]],
    ids=["one-user-id", "few-capabilities"],
)
def test_a_root_that_cannot_change_user_still_evaluates(as_root, launcher):
    as_root.launcher = [*launcher, as_root.runner]
    outcome = as_root.evaluate(python_job("print(os.getuid())"), KERNELPAD_ISOLATION="")
    assert outcome.printed() == 0
    assert outcome.result["isolation"] != "none"
    assert any("ran as root" in warning for warning in outcome.result["warnings"])
