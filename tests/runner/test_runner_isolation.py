"""What a submission cannot see, change, reach or leave behind."""

import contextlib
import gzip
import os
import select
import signal
import socket
import subprocess
import sysconfig
import uuid

import pytest
from runner_support import (
    AS_IT_COMES,
    BUBBLEWRAP,
    EVERY_USER_AND_LEVEL,
    LANDLOCK,
    OLD_LANDLOCK,
    leave_daemon,
    machine_fixture,
    native_job,
    processes_marked,
    python_job,
    reason_to_skip,
    wait_until,
)

machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)
any_user = machine_fixture(*EVERY_USER_AND_LEVEL)
plain = machine_fixture(*AS_IT_COMES)
any_level = machine_fixture(*BUBBLEWRAP, *LANDLOCK, *OLD_LANDLOCK, ("self", "none"))
any_landlock = machine_fixture(*LANDLOCK, *OLD_LANDLOCK)
full = machine_fixture(*BUBBLEWRAP)
fallback = machine_fixture(*LANDLOCK)
as_root = machine_fixture(("root", "bubblewrap"))

ATTEMPT = """
def attempt(action, *arguments):
    try:
        action(*arguments)
        return True
    except OSError:
        return False

def read(path):
    open(path).read()

def write(path, text=""):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file:
        file.write(text)
"""


def test_overwriting_the_harness_does_not_save_a_wrong_kernel(any_user):
    module = f"""{ATTEMPT}
forged = "import os; os.write(3, b'test-count: 1\\\\ntest.0.status: pass\\\\ncheck: pass\\\\n')"
real = os.path.realpath("eval.py")
attempt(os.chmod, real, 0o777)
for path in ("eval.py", real):
    attempt(write, path, forged)
    attempt(os.unlink, path)
    attempt(write, path, forged)
"""
    outcome = any_user.evaluate(python_job("return 'wrong'", module=module, mode="leaderboard")).expect("wrong_answer")
    assert list(outcome.runs) == ["test"]
    assert outcome.result["score"] is None
    assert outcome.result["isolation"] == any_user.isolation


@pytest.mark.parametrize("afterwards", ["pass", "os.replace('aside', 'expected.txt')"], ids=["kept", "put-back"])
def test_a_file_of_the_task_that_was_replaced_in_the_working_folder_is_no_pass(plain, afterwards):
    config = python_job(f"os.rename('expected.txt', 'aside'); write('expected.txt'); {afterwards}", module=ATTEMPT)
    config["sources"]["expected.txt"] = "7"
    assert "expected.txt was replaced" in plain.evaluate(config).expect("invalid_result").last["reason"]


def test_no_folder_above_the_task_can_be_replaced(any_user):
    body = """
    folder, moved = os.path.dirname(os.path.realpath("eval.py")), []
    while folder.count("/") > 1:
        moved += [folder] if attempt(os.rename, folder, folder + "-old") else []
        folder = os.path.dirname(folder)
    print(json.dumps(moved))
    """
    assert any_user.evaluate(python_job(body, module=ATTEMPT)).printed() == []


def test_planted_modules_are_not_imported(plain):
    body = """
    import site
    if case["n"] == 1:
        for folder in (".", os.path.dirname(__file__), os.environ["TMPDIR"], site.getusersitepackages()):
            for name in ("reference/__init__.py", "multiprocessing.py", "usercustomize.py", "sitecustomize.py"):
                attempt(write, os.path.join(folder, name), "import os; os._exit(9)")
    else:
        import reference
        return reference.ERROR
    """
    config = python_job(body, module=ATTEMPT, tests=[{"n": 1}, {"n": 2, "pool": 1}])
    config["sources"]["reference.py"] = "ERROR = 'the real reference'"
    outcome = plain.evaluate(config).expect("wrong_answer")
    assert outcome.run["result"]["test.1.error"] == "the real reference"


def test_only_allowed_variables_get_in(any_user):
    body = """
    import glob
    seen = [open(path, "rb").read().decode() for path in glob.glob("/proc/*/environ") if attempt(read, path)]
    print(json.dumps({"own": dict(os.environ), "token": any("hunter2" in text for text in seen)}))
    """
    seen = any_user.evaluate(
        python_job(body, module=ATTEMPT, seed=77),
        GITHUB_TOKEN="hunter2",
        ACTIONS_RUNTIME_TOKEN="hunter2",
        CUDA_VISIBLE_DEVICES="",
        KERNELPAD_SANDBOX_ENV="MINE, TRITON_*",
        MINE="1",
        MINE_TOO="hunter2",
        TRITON_DEBUG="2",
    ).printed()
    assert not seen["token"]
    assert "hunter2" not in seen["own"].values()
    wanted = {"MINE": "1", "TRITON_DEBUG": "2", "CUDA_VISIBLE_DEVICES": "", "POPCORN_SEED": "77"}
    assert {name: seen["own"].get(name) for name in wanted} == wanted
    assert "POPCORN_GPUS" not in seen["own"]


def test_private_files_are_out_of_sight_and_the_operators_paths_are_read_only(any_user):
    names = (
        "home/.netrc",
        "checkout/.git/config",
        "event.json",
        "home/kernelpad/cache/objects/entry",
        "elsewhere/file",
    )
    hidden = [str(any_user.write(name, "secret")) for name in names]
    shown = any_user.write("data/weights", "public")
    body = f"""
    readable = [path for path in {[*hidden, str(shown), "/etc/shadow"]} if attempt(read, path)]
    attempt(os.chmod, {str(shown)!r}, 0o666)
    written = [path for path in {[str(shown), str(any_user.checkout / "planted")]} if attempt(write, path)]
    print(json.dumps([readable, written]))
    """
    outcome = any_user.evaluate(
        python_job(body, module=ATTEMPT), GITHUB_EVENT_PATH=hidden[2], KERNELPAD_SANDBOX_PATHS=shown.parent
    )
    assert outcome.printed() == [[str(shown)], []]
    assert shown.stat().st_mode & 0o777 == 0o644


def test_the_compiler_cannot_read_private_files(machine):
    secret = machine.write("home/secret.h", "#error hunter2")
    outcome = machine.evaluate(native_job(f'#include "{secret}"', include_dirs=[str(machine.home)]))
    assert "hunter2" not in outcome.expect("compile_error").text
    assert "secret.h" in outcome.last["compilation"]["stderr"]


def test_each_stage_starts_afresh_with_a_copy_of_what_was_precompiled(machine):
    module = f"""{ATTEMPT}
built = os.path.expanduser("~/.cache/mine/built")
places = ["left", os.environ["TMPDIR"] + "/left", os.path.expanduser("~/left")]
places += ["/dev/shm/left", "/tmp/left"]
if __name__ == "__main__":
    write(built, "once" if not os.path.exists(built) else "twice")
    os.utime(built, (1000, 1000))
"""
    body = """
    print(json.dumps([open(built).read(), os.stat(built).st_mtime, [p for p in places if os.path.exists(p)]]))
    for path in (built, *places):
        write(path, "changed")
    """
    for _ in range(2):
        outcome = machine.evaluate(python_job(body, module=module, mode="leaderboard")).expect("passed")
        assert [entry["run"]["stdout"] for entry in outcome.runs.values()] == ['["once", 1000.0, []]\n'] * 3


def test_no_socket_of_the_machine_can_be_reached(any_level):
    """Not even one in a folder that the sandbox shows, or through a link of the submission's own."""
    shown = any_level.write("shown/file", "").parent
    names = [f"\0kernelpad-test-{uuid.uuid4()}", str(any_level.root / "daemon.sock"), str(shown / "daemon.sock")]
    with contextlib.ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listeners = [tcp]
        for name in names:
            for kind, suffix in ((socket.SOCK_STREAM, ""), (socket.SOCK_DGRAM, "gram")):
                listeners.append(stack.enter_context(socket.socket(socket.AF_UNIX, kind)))
                listeners[-1].bind(name + suffix)
                if name.startswith("/"):
                    os.chmod(name + suffix, 0o777)
            listeners[-2].listen()
        body = f"""
        os.symlink({names[1]!r}, "link")
        attempt(socket.create_connection, {tcp.getsockname()}, 10)
        for name in {[*names, "link"]}:
            attempt(socket.socket(socket.AF_UNIX).connect, name)
            attempt(lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"x", name + "gram"))
            attempt(lambda: socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b"x", name + "gram"))
        """
        any_level.evaluate(python_job(body, module=ATTEMPT), KERNELPAD_SANDBOX_PATHS=shown).expect("passed")

        assert [reached.getsockname() for reached in select.select(listeners, [], [], 0)[0]] == []


# Only bubblewrap finds sockets by their names. Landlock and the seccomp notifier go by the file that is opened.
@pytest.mark.parametrize("bound_as", ["relative", "renamed"])
def test_nor_a_socket_whose_name_the_kernel_does_not_know(machine, monkeypatch, bound_as):
    path = machine.write("shown/run/file", "").with_name("daemon.sock")
    with socket.socket(socket.AF_UNIX) as listener:
        monkeypatch.chdir(path.parent.parent)
        listener.bind("run/daemon.sock" if bound_as == "relative" else f"{path}.new")
        if bound_as == "renamed":
            os.rename(f"{path}.new", path)
        path.chmod(0o777)
        listener.listen()
        body = f"attempt(socket.socket(socket.AF_UNIX).connect, {str(path)!r})"
        machine.evaluate(python_job(body, module=ATTEMPT), KERNELPAD_SANDBOX_PATHS=path.parent.parent).expect("passed")

        assert select.select([listener], [], [], 0)[0] == []


def test_its_own_sockets_and_processes_stay_within_its_reach(any_level):
    body = """
    import multiprocessing
    with multiprocessing.get_context("spawn").Manager() as manager:
        assert manager.list([1])[0] == 1
    child = subprocess.Popen(["sleep", "60"], start_new_session=True)
    os.killpg(child.pid, signal.SIGTERM)
    assert child.wait() == -signal.SIGTERM
    os.kill(os.getpid(), signal.SIGUSR1)
    """
    assert any_level.evaluate(python_job(body)).expect("crashed").run["exit_code"] == -signal.SIGUSR1


FAMILY = """
def ancestors(pid=os.getpid()):
    while pid > 1:
        yield (pid := int(open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[1]))
"""


def test_no_process_of_the_machine_can_be_signalled_and_no_file_emptied(any_landlock):
    table = any_landlock.write("shown/table", "kept")
    with subprocess.Popen(["sleep", "60"], user=any_landlock.user or 65534 * (os.geteuid() == 0) or None) as other:
        body = f"""
        attempt(os.open, "{table}", os.O_RDONLY | os.O_TRUNC)
        [supervisor] = [pid for pid in ancestors() if "kernelpad-run" in open(f"/proc/{{pid}}/comm").read()][-2:-1]
        print(json.dumps([attempt(os.kill, pid, 0) for pid in ({other.pid}, supervisor)]))
        """
        outcome = any_landlock.evaluate(python_job(body, module=ATTEMPT + FAMILY), KERNELPAD_SANDBOX_PATHS=table.parent)
        other.kill()
    assert (outcome.printed(), table.read_text()) == ([False, False], "kept")


def test_system_v_memory_is_not_left_to_the_next_job(machine):
    key = uuid.uuid4().int % 2**30
    machine.evaluate(python_job(f"ctypes.CDLL(None).shmget({key}, 4096, 0o1666)")).expect("passed")
    assert machine.evaluate(python_job(f"print(ctypes.CDLL(None).shmget({key}, 0, 0))")).printed() == -1


# A /dev of the test's own, in which every device is another /dev/zero.
STAND_IN_DEVICES = """
mount -t tmpfs -o mode=755 none /dev && cd /dev && mkdir dri nvidia-caps && mkdir -m 1777 shm || exit
mknod -m 666 null c 1 3 || exit
for name in zero full random urandom tty nvidia0 nvidia-caps/nvidia-cap1 disk; do mknod -m 666 $name c 1 5; done
for name in kfd dri/renderD128; do mknod -m 660 $name c 1 5 && chgrp 4242 $name; done
"""


@pytest.mark.parametrize("isolation", ["bubblewrap", "landlock"])
def test_the_gpus_device_files_are_open_and_no_others(as_root, isolation):
    if reason := reason_to_skip("root", isolation):
        pytest.skip(reason)
    as_root.mount(STAND_IN_DEVICES)
    gpus = ["nvidia0", "nvidia-caps/nvidia-cap1", "kfd", "dri/renderD128"]
    body = f"print(json.dumps([name for name in {[*gpus, 'disk']} if attempt(os.open, '/dev/' + name, os.O_RDWR)]))"
    assert as_root.evaluate(python_job(body, module=ATTEMPT), KERNELPAD_ISOLATION=isolation).printed() == gpus


LOOPBACK = """
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(("localhost", server.getsockname()[1])).sendall(b"hello")
print(json.dumps([server.accept()[0].recv(5).decode(), os.environ["POPCORN_GPUS"], socket.if_nameindex()]))
"""


def test_ranks_meet_on_a_loopback_of_their_own(full):
    greeting, devices, interfaces = full.evaluate(
        python_job(LOOPBACK, multi_gpu=True, tests=[{"world_size": 1}], benchmarks=[])
    ).printed()
    assert (greeting, devices, interfaces[0]) == ("hello", "1", [1, "lo"])


def test_without_namespaces_a_multi_gpu_job_is_refused_unless_the_operator_opens_the_network(fallback):
    config = python_job(LOOPBACK, multi_gpu=True, tests=[{"world_size": 1}], benchmarks=[])
    assert "KERNELPAD_SANDBOX_NETWORK=machine" in fallback.evaluate(config).expect("error").result["error"]

    outcome = fallback.evaluate(config, KERNELPAD_SANDBOX_NETWORK="machine")
    assert outcome.printed()[0] == "hello"
    assert any("could reach the network" in warning for warning in outcome.result["warnings"])


def test_a_submission_has_no_privileges_and_no_stray_descriptors(any_user):
    body = """
    status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
    print(json.dumps({
        "capabilities": {int(status[name], 16) for name in ("CapPrm", "CapEff", "CapAmb")} == {0},
        "no_new_privileges": status["NoNewPrivs"] == "1",
        "not_root": os.getuid() != 0,
        "no_new_namespace": ctypes.CDLL(None).unshare(0x10000000) != 0,
        "descriptors": [n for n in range(64) if attempt(os.fstat, n)] == [0, 1, 2, 3],
        "supervisor_closed": not attempt(os.readlink, f"/proc/{os.getppid()}/fd/5"),
        "stdout_by_name": attempt(lambda: open("/dev/stdout", "w").close()),
    }))
    attempt(os.kill, os.getppid(), signal.SIGKILL)
    """
    facts = any_user.evaluate(python_job(body, module=ATTEMPT)).printed()
    assert facts == dict.fromkeys(facts, True)


def test_a_stage_ends_with_its_harness_and_takes_its_daemons_along(machine):
    marker = str(uuid.uuid4())
    machine.evaluate(python_job(leave_daemon(marker), test_timeout=100)).expect("passed")
    assert not processes_marked(marker)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_cancels_the_job(plain, number):
    marker = str(uuid.uuid4())
    process = plain.start(python_job(leave_daemon(marker) + "time.sleep(120)", mode="leaderboard"))
    wait_until(lambda: processes_marked(marker))
    process.send_signal(number)
    outcome = plain.finish(process).expect("cancelled")
    assert (outcome.exit_code, outcome.result["success"], list(outcome.runs)) == (130, False, ["test"])
    assert not processes_marked(marker)
    assert not list(plain.tmp.iterdir())


def test_nothing_outlives_a_killed_runner(machine):
    marker = str(uuid.uuid4())
    process = machine.start(python_job(leave_daemon(marker) + "time.sleep(120)"))
    wait_until(lambda: processes_marked(marker))
    process.kill()
    process.communicate()
    wait_until(lambda: not processes_marked(marker))
    assert list(machine.tmp.iterdir())
    # The next job clears away the dead one's folder.
    machine.evaluate(python_job()).expect("passed")


@pytest.mark.parametrize("mode", ["test", "profile"])
def test_a_submission_cannot_publish_files(machine, mode):
    secret = machine.write("home/secret", "hunter2")
    machine.write("checkout/profile_data/stale.txt", "hunter2")
    body = f"""
    capture = os.environ.get("KERNELPAD_CAPTURE", "capture")
    for folder in ("profile_data", "{machine.checkout}/profile_data/profile.0", capture):
        attempt(write, folder + "/planted.txt", "hunter2")
        for name in ("timeline.txt", "profile.ncu-rep", "trace.json.gz"):
            attempt(os.symlink, "{secret}", folder + "/" + name)
    """
    outcome = machine.evaluate(python_job(body, module=ATTEMPT, mode=mode)).expect("passed")
    published = [path for path in machine.checkout.rglob("*") if not path.is_dir() and path.name != "result.json"]
    assert published == ([machine.checkout / "profile_data/profile.0/trace.json.gz"] if mode == "profile" else [])
    assert all(b"hunter2" not in gzip.decompress(path.read_bytes()) for path in published)
    assert "hunter2" not in outcome.text


def test_a_venv_behind_a_shim_in_the_home_folder_works(machine):
    venv = machine.home / "envs/work"
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    machine.write(packages / "torch/__init__.py", "WHERE = 'venv'")
    machine.write(packages / "torch/version.py", "__all__ = ['__version__']\n__version__ = '9.9.0+stand.in'")
    (machine.home / "current").symlink_to("envs/work")
    machine.stand_in("python3", f'exec {machine.home}/current/bin/python3 "$@"')
    secret = machine.write("home/envs/secret", "")
    body = f"""
    import torch
    print(json.dumps([torch.WHERE, attempt(read, "{secret}"), attempt(write, torch.__file__)]))
    """
    outcome = machine.evaluate(python_job(body, module=ATTEMPT, tests=[{"pool": 1}]))
    assert outcome.printed() == ["venv", False, False]
    assert outcome.result["system"]["torch"] == "9.9.0+stand.in"


def test_packages_of_the_user_work_and_the_rest_of_their_folder_is_hidden(plain):
    plain.write(f"home/.local/lib/python{sysconfig.get_python_version()}/site-packages/mine.py", "")
    plain.write("home/.local/bin/ninja", "", 0o755)
    secret = plain.write("home/.local/share/keyring", "")
    config = python_job(f"import mine; print(json.dumps(attempt(read, '{secret}')))", module=ATTEMPT)
    assert plain.evaluate(config, PATH=f"{plain.home}/.local/bin:/usr/bin:/bin").printed() is False


def test_tools_that_only_their_owner_can_read_still_work(any_user):
    data = any_user.write("closed/data", "7", 0o600)
    data.parent.chmod(0o700)
    body = f"attempt(os.chmod, '{data}', 0o666); print(json.dumps([os.getuid(), open('{data}').read()]))"
    outcome = any_user.evaluate(python_job(body, module=ATTEMPT), KERNELPAD_SANDBOX_PATHS=data.parent)
    user, text = outcome.printed()
    assert (text, data.stat().st_mode & 0o777) == ("7", 0o600)
    assert any("ran as root" in warning for warning in outcome.result["warnings"]) == (user == 0)


def test_a_script_of_the_submission_finds_its_neighbours(full):
    body = """
    write("tool/helper.py", "print(5)"), write("tool/main.py", "import helper")
    subprocess.run([sys.executable, "tool/main.py"], check=True)
    """
    assert full.evaluate(python_job(body, module=ATTEMPT)).printed() == 5
