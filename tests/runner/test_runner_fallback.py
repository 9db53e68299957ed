"""Which isolation a machine gets that cannot give the full one, and what it says."""

import uuid

import pytest
from runner_support import LANDLOCK, leave_daemon, machine_fixture, native_job, processes_marked, python_job

fallback = machine_fixture(*LANDLOCK)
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


# Starts a program as a kernel without Landlock would: system call 444 answers ENOSYS.
WITHOUT_LANDLOCK = """#!/usr/bin/python3
import ctypes, os, struct
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (0x06, 0, 0, 0x50000 | 38), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv("{0}", ["{0}"])
"""


def test_with_no_isolation_at_all_a_workflow_refuses_and_a_person_is_warned(fallback):
    fallback.stand_in("bwrap", NO_NAMESPACES)
    fallback.launcher = [fallback.write("without-landlock", WITHOUT_LANDLOCK.format(fallback.runner), 0o755)]
    refused = fallback.evaluate(python_job(), KERNELPAD_ISOLATION="", GITHUB_ACTIONS="true").expect("error")
    assert "no way to confine" in refused.result["error"]

    marker = str(uuid.uuid4())
    result = fallback.evaluate(python_job(leave_daemon(marker)), KERNELPAD_ISOLATION="").expect("passed").result
    assert result["isolation"] == "none" and "isolation is none" in result["warnings"][0]
    assert not processes_marked(marker)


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
