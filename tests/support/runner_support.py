"""Starts the real runner on a config, as root or as an ordinary user, at either level of isolation."""

import contextlib
import ctypes
import functools
import json
import os
import shutil
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import pytest
from support import KERNELPAD, RUNNER, clean_environment, encode_payload

# No account is needed to run under a number.
ORDINARY_USER = 54321

# As kernelbot's harnesses are: raw newlines in errors, and with `pool: 1` the submission in a spawned worker.
HARNESS = """
import multiprocessing, os, sys

def call(case):
    import submission
    return submission.run(case)

def main():
    results = open(int(os.environ["POPCORN_FD"]), "w", buffering=1)
    kind = "test" if sys.argv[1] == "test" else "benchmark"
    lines = open(sys.argv[2]).read().splitlines()
    print(f"{kind}-count: {len(lines)}", file=results)
    passed = True
    for index, line in enumerate(lines):
        print(f"{kind}.{index}.spec: {line}", file=results)
        case = {key: int(value) for key, value in (part.split(": ") for part in line.split("; "))}
        if case.get("pool"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                error = pool.apply(call, (case,))
        else:
            error = call(case)
        if error:
            print(f"{kind}.{index}.status: fail\\n{kind}.{index}.error: {error}", file=results)
            passed = False
        elif kind == "test":
            print(f"test.{index}.status: pass", file=results)
        else:
            print(f"benchmark.{index}.mean: {1000 * case['n']}", file=results)
    print("check:", "pass" if passed else "fail", file=results)
    return 0 if passed else 112

if __name__ == "__main__":
    sys.exit(main())
"""

PRELUDE = "import ctypes, json, os, signal, socket, subprocess, sys, time\n"


def python_job(body="pass", *, module="", harness=HARNESS, **keys):
    """`body` is that of run(case), which returns an error or None. `module` runs on import."""
    submission = (
        f"{PRELUDE}{textwrap.dedent(module)}\ndef run(case):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
    )
    return {
        "lang": "py",
        "mode": "test",
        "main": "eval.py",
        "sources": {"eval.py": textwrap.dedent(harness), "submission.py": submission},
        "tests": [{"n": 1}],
        "benchmarks": [{"n": 4}],
        **keys,
    }


NATIVE_HARNESS = r"""
#include <stdio.h>
#include <stdlib.h>
int answer();
int main() {
    FILE* results = fdopen(atoi(getenv("POPCORN_FD")), "w");
    printf("%d", answer());
    fputs("test-count: 1\ntest.0.status: pass\nbenchmark-count: 1\nbenchmark.0.mean: 5\ncheck: pass\n", results);
}
"""


def native_job(submission="int answer() { return 42; }", *, lang="cpp", harness=NATIVE_HARNESS, **keys):
    """Its harness prints answer() and passes."""
    return {
        "lang": lang,
        "mode": "test",
        "sources": {f"eval.{lang}": harness, f"submission.{lang}": submission},
        "tests": [{"n": 1}],
        "benchmarks": [{"n": 4}],
        **keys,
    }


class Outcome:
    def __init__(self, process, log, folder):
        self.exit_code = process.returncode
        self.log = log
        self.text = (folder / "result.json").read_text()
        self.result = json.loads(self.text)
        self.verdict = self.result["verdict"]
        self.runs = self.result["runs"]
        self.last = list(self.runs.values())[-1]
        self.run = self.last["run"]
        check_kernelbot_can_read(self.result)

    def expect(self, verdict):
        assert self.verdict == verdict, f"{self.log}{(self.run or {}).get('stderr')}\n{self.text[:4000]}"
        return self

    def printed(self):
        """What a submission that passed printed, as JSON."""
        return json.loads(self.expect("passed").run["stdout"])


def check_kernelbot_can_read(result):
    assert set(result["system"]) == {"gpu", "device_count", "cpu", "runtime", "platform", "torch", "hostname"}
    assert result["runs"]
    for key, entry in result["runs"].items():
        compilation, run = entry["compilation"], entry["run"]
        shared = {"success", "command", "stdout", "stderr", "exit_code"}
        assert compilation is None or set(compilation) == shared | {"nvcc_found", "nvcc_version"}
        if run is None:
            assert key == "compile" and compilation["success"]
        else:
            assert set(run) == shared | {"passed", "duration", "result"}
            assert run["passed"] == (entry["verdict"] == "passed")


class Machine:
    """A home, a checkout and a temporary folder that belong to one user."""

    def __init__(self, root, user, isolation):
        self.root, self.user = root, user
        self.isolation, _, self.landlock_version = isolation.partition("-")
        self.home, self.checkout, self.tmp, self.bin = (
            root / name for name in ("home", "checkout", "tmp", "stand-ins")
        )
        for folder in (self.home, self.checkout, self.tmp, self.bin):
            folder.mkdir()
        # The build folder may be closed to the ordinary user.
        self.runner = RUNNER if user is None else root / RUNNER.name
        self.launcher = [self.runner]
        if user is not None:
            try:
                os.link(RUNNER, self.runner)
            except OSError:
                shutil.copy(RUNNER, self.runner)

    def write(self, path, text, mode=0o644):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def stand_in(self, name, script):
        """A program that comes first on PATH."""
        return self.write(self.bin / name, "#!/bin/sh\n" + textwrap.dedent(script), 0o755)

    def start(self, config=None, *arguments, folder=None, launcher=None, **variables):
        folder = folder or self.checkout
        folder.mkdir(exist_ok=True)
        if config is not None:
            (folder / "payload.json").write_text(config if isinstance(config, str) else encode_payload(config))
        as_user = {}
        if self.user is not None:
            for path in (self.root, *self.root.rglob("*")):
                if path != self.runner:
                    with contextlib.suppress(FileNotFoundError):
                        os.lchown(path, self.user, self.user)
            as_user = {"user": self.user, "group": self.user, "extra_groups": []}
        defaults = {"PATH": f"{self.bin}:/usr/bin:/bin", "TMPDIR": self.tmp, "KERNELPAD_ISOLATION": self.isolation}
        defaults["KERNELPAD_TEST_LANDLOCK"] = self.landlock_version
        return subprocess.Popen(
            [*(launcher or self.launcher), *arguments],
            cwd=folder,
            env=clean_environment(self.home, **{**defaults, **variables}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **as_user,
        )

    def finish(self, process, folder=None):
        try:
            log, _ = process.communicate(timeout=300)
        finally:
            process.kill()
        assert "Sanitizer" not in log and "runtime error" not in log, log
        return Outcome(process, log, folder or self.checkout)

    def evaluate(self, config, **variables):
        outcome = self.finish(self.start(config, **variables))
        assert not list(self.tmp.iterdir()), "the job left files behind"
        return outcome

    def describe(self, **variables):
        process = self.start(None, "--describe", **variables)
        output, _ = process.communicate(timeout=300)
        assert process.returncode == 0, output
        return json.loads(output)

    def doctor(self, **variables):
        """Returns the findings of `doctor --local` by their check. It is started in the way that the runner is."""
        process = self.start(
            None, "doctor", "--local", "--json", launcher=[*self.launcher[:-1], KERNELPAD], **variables
        )
        output, _ = process.communicate(timeout=300)
        # The lines on stderr come before and after it.
        report, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
        return {finding["check"]: finding for finding in report["machine"]}

    def mount(self, script):
        """From now on, programs start in a mount namespace of their own, in which this script has run."""
        wrapper = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", f'({script}\n); exec "$@"', "sh"]
        if subprocess.run([*wrapper, "true"], capture_output=True).returncode != 0:
            pytest.skip("these mounts cannot be made here")
        self.launcher = [*wrapper, self.runner]

    def install_library(self, name, source):
        """Compiles C into a shared library, and returns the variable with which the loader finds it."""
        folder = self.root / "driver"
        subprocess.run(
            ["gcc", "-shared", "-fPIC", self.write("driver/source.c", source), "-o", folder / name], check=True
        )
        return {"LD_LIBRARY_PATH": folder}


@contextlib.contextmanager
def new_machine(who, isolation):
    if who == "root" and os.geteuid() != 0:
        pytest.skip("pytest is not running as root")
    # pytest's own folders are closed to other users.
    root = Path(tempfile.mkdtemp(prefix="runner-test-")).resolve()
    try:
        root.chmod(0o755)
        yield Machine(root, ORDINARY_USER if who == "ordinary" and os.geteuid() == 0 else None, isolation)
    finally:
        shutil.rmtree(root, ignore_errors=True)


def landlock_version():
    return ctypes.CDLL(None).syscall(444, None, 0, 1)


@functools.cache
def reason_to_skip(who, isolation):
    """Asks the kernel and bwrap, not the runner, so that a broken runner fails its tests instead of skipping them."""
    if isolation.startswith("landlock"):
        return None if landlock_version() >= 6 else "these tests need Landlock version 6"
    user = ORDINARY_USER if who == "ordinary" and os.geteuid() == 0 else None
    trial = ["bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "/bin/true"]
    works = shutil.which("bwrap") and subprocess.run(trial, user=user, cwd="/", capture_output=True).returncode == 0
    return None if works else "bubblewrap does not work here"


def machine_fixture(*combinations):
    @pytest.fixture(params=combinations, ids="-".join)
    def fixture(request):
        who, isolation = request.param
        if isolation not in ("auto", "none") and (reason := reason_to_skip(who, isolation)):
            pytest.skip(reason)
        with new_machine(who, isolation) as made:
            yield made

    return fixture


# Each entry is a user and an isolation level. Use AS_IT_COMES unless the level can change what the test sees.
AS_IT_COMES = [("self", "auto")]
# These two together cover both levels and, when pytest is root, both kinds of user.
BUBBLEWRAP = [("self", "bubblewrap")]
LANDLOCK = [("ordinary", "landlock")]
# This one is for tests of permissions, since a runner that is root runs the submission as another user.
EVERY_USER_AND_LEVEL = [(who, level) for level in ("bubblewrap", "landlock") for who in ("root", "ordinary")]
OLD_LANDLOCK = [("root", "landlock-8"), ("root", "landlock-4"), ("ordinary", "landlock-1")]


def leave_daemon(marker):
    return f"""
    daemon = [sys.executable, "-c", "import time; print(flush=True); time.sleep(120)", "{marker}"]
    subprocess.Popen(daemon, start_new_session=True, stdout=subprocess.PIPE, pass_fds=[3]).stdout.readline()
    """


def processes_marked(marker):
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if marker.encode() in entry.read_bytes():
                found.append(entry.parent.name)
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
