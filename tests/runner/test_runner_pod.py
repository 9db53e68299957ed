"""What a Kubernetes pod or a systemd service is like, imitated in mount namespaces and folders of the test's own."""

import re

import pytest
import yaml
from runner_support import machine_fixture, python_job
from support import ROOT

machine = machine_fixture(("root", "bubblewrap"), ("root", "landlock"))
pod = machine_fixture(("root", "bubblewrap"))
with_landlock = machine_fixture(("root", "landlock"))
first_landlock = machine_fixture(("root", "landlock-1"), ("ordinary", "landlock-1"))
first_landlock_as_self = machine_fixture(("self", "landlock-1"))

MASKED_PROC = "mount --bind /dev/null /proc/cmdline && mount --bind -o ro /proc/sys /proc/sys\n"
SMALL_SHM = "mount -t tmpfs -o size=64M,mode=1777 none /dev/shm\n"


def test_a_masked_proc_is_named_with_a_cure_that_is_not_yet_met(pod):
    pod.mount(MASKED_PROC)
    finding = pod.doctor()["sandbox"]
    assert finding["severity"] == "problem"
    for text in (finding["cure"], pod.evaluate(python_job()).expect("error").result["error"]):
        assert "`procMount: Unmasked` with `hostUsers: false`" in text and "KERNELPAD_ISOLATION=landlock" in text
        assert "install bubblewrap" not in text and "user namespaces" not in text

    finding = pod.doctor(KERNELPAD_ISOLATION="")["sandbox"]
    assert finding["severity"] == "warning" and "procMount" in finding["cure"]


def test_the_cure_for_nvidias_mounts_in_proc_works(pod):
    nvidia = "mount -t tmpfs none /proc/driver && cd /proc/driver && mkdir nvidia && mount -t tmpfs none nvidia\n"
    pod.mount(nvidia)
    cure = re.search("run `(.+?)`", pod.doctor()["sandbox"]["cure"])[1]
    pod.mount(f"{nvidia}mount -t tmpfs none /run && {cure}")
    assert pod.evaluate(python_job()).expect("passed").result["isolation"] == "bubblewrap"


def test_an_apparmor_profile_is_named(pod):
    pod.stand_in("bwrap", "echo 'bwrap: Failed to make / slave: Permission denied' >&2; exit 1")
    label = pod.write("attr/current", "cri-containerd.apparmor.d (enforce)\n")
    pod.mount(f"mount --bind {label.parent} /proc/$$/attr")
    assert "appArmorProfile: {type: Unconfined}" in pod.describe()["isolation_cure"]


def test_the_manuals_pod_runs_a_job(with_landlock):
    manual = (ROOT / "docs/runner.md").read_text()
    values = yaml.safe_load(re.search("```yaml\n(.+?)```", manual, re.DOTALL)[1])
    [container] = values["template"]["spec"]["containers"]
    assert "containerMode" not in values and "memory" in container["resources"]["limits"]

    with_landlock.mount(MASKED_PROC)
    variables = {entry["name"]: entry["value"] for entry in container["env"]}
    with_landlock.evaluate(python_job(), **variables, GITHUB_ACTIONS="true").expect("passed")


MOVES = """
import errno, pathlib
def refusal(action, *paths):
    try:
        action(*paths)
    except OSError as error:
        return errno.errorcode[error.errno]

for root in (pathlib.Path.home(), pathlib.Path("/tmp"), pathlib.Path()):
    (root / "draft/deep").mkdir(parents=True), (root / "cache/full/file").mkdir(parents=True)
    (root / "cache/kernel").write_text("old"), (root / "draft/kernel").write_text("new")
    os.chmod(root / "draft/kernel", 0o755), os.utime(root / "draft/kernel", (1000, 1000))
    os.replace(root / "draft/kernel", root / "cache/kernel")
    status = (root / "cache/kernel").stat()
    assert ((root / "cache/kernel").read_text(), status.st_mode & 0o777, status.st_mtime) == ("new", 0o755, 1000)

    os.link(root / "cache/kernel", root / "draft/deep/twin"), os.symlink("deep/twin", root / "draft/link")
    assert refusal(os.link, root / "cache/kernel", root / "draft/deep/twin") == "EEXIST"
    assert refusal(os.rename, root / "draft", root / "cache/full") == "ENOTEMPTY"
    assert refusal(os.rename, root / "missing", root / "cache/other") == "ENOENT"
    os.rename(f"{root}/draft/", "moved", dst_dir_fd=os.open(root / "cache", os.O_RDONLY))
    assert (root / "cache/moved/link").read_text() == "new" and not (root / "draft").exists()
    assert sorted(os.listdir(root / "cache")) == ["full", "kernel", "moved"]
    assert not list(root.glob(".kernelpad*"))
assert refusal(os.rename, os.path.realpath("eval.py"), "cache/stolen") == "EACCES"
assert not os.path.exists("cache/stolen")
"""


def test_files_move_between_folders_under_landlock_1(first_landlock):
    first_landlock.evaluate(python_job(MOVES)).expect("passed")


def test_files_move_between_folders_under_the_machines_own_landlock(with_landlock):
    with_landlock.evaluate(python_job(MOVES)).expect("passed")


def test_doctor_warns_of_landlock_1(first_landlock_as_self):
    finding = first_landlock_as_self.doctor()["Landlock"]
    assert finding["severity"] == "warning" and "Linux 5.19" in finding["cure"]


SHARES_MEMORY = """
import multiprocessing.shared_memory
memory = multiprocessing.shared_memory.SharedMemory(create=True, size=100 << 20)
memory.buf[:] = b"x" * memory.size
memory.close(), memory.unlink()
"""


def test_a_small_dev_shm_costs_no_job(machine):
    machine.mount(SMALL_SHM)
    machine.evaluate(python_job(SHARES_MEMORY)).expect("passed")
    finding = machine.doctor()["shared memory"]
    if machine.isolation == "bubblewrap":
        assert finding["severity"] == "ok"
    else:
        assert finding["severity"] == "warning" and "medium: Memory" in finding["cure"]


def test_shared_memory_on_disk_counts_towards_the_disk_limit(with_landlock):
    with_landlock.mount(SMALL_SHM)
    body = "for name in 'abc': open('/dev/shm/' + name, 'wb').write(bytes(3 << 20))"
    outcome = with_landlock.evaluate(python_job(body), KERNELPAD_DISK_LIMIT="8M").expect("crashed")
    assert "the disk limit" in outcome.last["reason"]


def in_control_group(machine, line, files):
    """The runner finds `line` in /proc/self/cgroup, and only these files in /sys/fs/cgroup."""
    for name, text in files.items():
        machine.write(f"groups/{name}", text)
    own = machine.write("own-group", line + "\n")
    machine.mount(f"mount --bind {machine.root}/groups /sys/fs/cgroup && mount --bind {own} /proc/$$/cgroup")


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/pods/pod/runner", {"pods/memory.max": "900000000", "pods/pod/memory.max": "536870912\n"}),
        ("0::/pods/pod/runner", {"pods/pod/memory.max": "max\n", "pods/pod/runner/memory.max": "536870912\n"}),
        ("0::/", {"memory.max": "536870912\n"}),
        ("4:memory:/pods/pod\n0::/", {"memory/pods/memory.limit_in_bytes": "536870912\n"}),
        ("4:memory:/docker/hidden", {"memory/memory.limit_in_bytes": "536870912\n"}),
    ],
    ids=["pod", "container", "namespace", "version-1", "version-1-namespace"],
)
def test_the_default_memory_limit_follows_the_least_on_the_runners_path(with_landlock, line, files):
    in_control_group(with_landlock, line, {"other/memory.max": "1000000", **files})
    description = with_landlock.describe()
    assert description["machine"]["memory_bytes"] == 512 << 20
    [limit] = [check for check in description["checks"] if check["check"] == "memory limit"]
    assert limit["detail"].startswith("409.6 MiB for a job")


def test_doctor_warns_of_a_memory_limit_that_protects_nothing(with_landlock):
    with_landlock.mount("mount -t tmpfs none /sys/fs/cgroup")
    findings = with_landlock.doctor(KUBERNETES_SERVICE_HOST="127.0.0.1")
    assert "resources.limits.memory" in findings["memory limit"]["cure"]
    assert "sampled" in findings["control groups"]["detail"]
    assert (
        "lower KERNELPAD_MEMORY_LIMIT" in with_landlock.doctor(KERNELPAD_MEMORY_LIMIT="1000T")["memory limit"]["cure"]
    )


def test_doctor_says_when_memory_cannot_be_measured(with_landlock):
    """gVisor gives only these figures."""
    status = with_landlock.write("status", "VmSize:\t9000 kB\nVmRSS:\t1000 kB\n")
    with_landlock.mount(f"mount -t tmpfs none /sys/fs/cgroup && mount --bind {status} /proc/$$/status")
    [groups] = [check for check in with_landlock.describe()["checks"] if check["check"] == "control groups"]
    assert groups["severity"] == "warning" and "not enforced" in groups["detail"]


# This library makes ordinary folders act as cgroup v2 does. A new group gets its files, a process that joins a group
# leaves the delegated one, and a group that holds a process hands no controller down.
CGROUP_V2 = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int mkdir(const char* path, mode_t mode) {
    const int answer = mkdirat(AT_FDCWD, path, mode);
    const char* files[] = {"cgroup.procs", "memory.max", "pids.max"};
    for (int i = 0; i < 3 && answer == 0 && strstr(path, GROUP "/"); ++i) {
        char file[4096];
        snprintf(file, sizeof file, "%s/%s", path, files[i]);
        if (i == 0 && getenv("CANNOT_JOIN")) mkdirat(AT_FDCWD, file, mode); else close(creat(file, 0644));
    }
    return answer;
}

ssize_t write(int file, const void* bytes, size_t size) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    readlink(link, path, sizeof path - 1);
    struct stat members;
    if (strcmp(path, GROUP "/cgroup.subtree_control") == 0) {
        if (stat(GROUP "/cgroup.procs", &members) == 0 && members.st_size > 0) return errno = EBUSY, -1;
        lseek(file, 0, SEEK_END);
    } else if (strstr(path, "/cgroup.procs")) {
        truncate(GROUP "/cgroup.procs", 0);
    }
    return syscall(SYS_write, file, bytes, size);
}
"""


def delegated_group(machine, controllers="cpu memory pids"):
    """It is as systemd makes it for Delegate=yes, with the service's process in it. No process can have that number."""
    files = {"cgroup.controllers": controllers, "cgroup.subtree_control": "", "cgroup.procs": "99999999\n"}
    in_control_group(machine, "0::/service", {f"service/{name}": text for name, text in files.items()})
    group = machine.root / "groups/service"
    folder = machine.install_library("cgroup.so", f'#define GROUP "{group}"\n{CGROUP_V2}')["LD_LIBRARY_PATH"]
    preload = {"LD_PRELOAD": folder / "cgroup.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    return group, {"KERNELPAD_CGROUP": group, **preload}


def test_the_runner_leaves_a_delegated_group_so_that_it_can_hand_controllers_down(with_landlock):
    group, variables = delegated_group(with_landlock)
    outcome = with_landlock.evaluate(python_job(), **variables, KERNELPAD_MEMORY_LIMIT="200M").expect("passed")
    assert not any("KERNELPAD_CGROUP" in warning for warning in outcome.result["warnings"])
    assert (group / "runner/cgroup.procs").read_text() == "99999999"
    joined = [folder for folder in group.glob("kernelpad-*") if (folder / "cgroup.procs").read_text()]
    assert len(joined) > 1 and {(folder / "memory.max").read_text() for folder in joined} == {str(200 << 20)}
    assert with_landlock.doctor(**variables)["control groups"]["severity"] == "ok"


@pytest.mark.parametrize(
    ("controllers", "fault", "said"),
    [
        ("cpu pids", {}, "does not have the memory controller"),
        ("memory pids", {"CANNOT_JOIN": 1}, "cannot move"),
        ("memory pids", {"CANNOT_JOIN": 1, "IS_EMPTY": 1}, "may not move a process into it"),
        ("memory pids", {"LD_PRELOAD": ""}, "no group with limits can be made"),
    ],
    ids=["not-delegated", "occupied", "outside", "closed"],
)
def test_an_unusable_group_is_named_and_the_limits_are_sampled(with_landlock, controllers, fault, said):
    group, variables = delegated_group(with_landlock, controllers)
    if "IS_EMPTY" in fault:
        (group / "cgroup.procs").write_text("")
    variables |= {"KERNELPAD_MEMORY_LIMIT": "160M", "GITHUB_ACTIONS": "true", **fault}
    outcome = with_landlock.evaluate(python_job("held = b'x' * (250 << 20); time.sleep(60)"), **variables)
    assert "the memory limit of 160" in outcome.expect("crashed").last["reason"]
    assert any("KERNELPAD_CGROUP" in warning and said in warning for warning in outcome.result["warnings"])

    finding = with_landlock.doctor(**variables)["control groups"]
    assert finding["severity"] == "warning" and said in finding["detail"]
    assert "KERNELPAD_ISOLATION" not in finding["cure"]
