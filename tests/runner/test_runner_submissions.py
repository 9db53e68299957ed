"""What submissions and their packages do under kernelbot, where nothing confines them, works here too."""

import os
import sysconfig

import pytest
from runner_support import AS_IT_COMES, BUBBLEWRAP, EVERY_USER_AND_LEVEL, LANDLOCK, machine_fixture, python_job
from support import need_tool

machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)
any_user = machine_fixture(*EVERY_USER_AND_LEVEL)
plain = machine_fixture(*AS_IT_COMES)

EITHER_PROCESS = [{"n": 1, "pool": 1}, {"n": 1}]


@pytest.mark.parametrize("folder", ["Path(__file__).parent", "Path(__file__).resolve().parent", "Path()"])
def test_it_writes_beside_itself_and_imports_what_it_wrote(machine, folder):
    module = f"""
    from pathlib import Path
    ({folder} / "generated.py").write_text("VALUE = 7")
    import generated
    """
    body = """
    assert generated.VALUE == 7
    subprocess.run([sys.executable, "-c", "import generated"], check=True)
    """
    machine.evaluate(python_job(body, module=module, tests=EITHER_PROCESS)).expect("passed")


def test_one_in_a_package_does_too(plain):
    harness = "import os, kernels.mine; os.write(3, b'test-count: 1\\ntest.0.status: pass\\ncheck: pass')"
    mine = "open(__file__ + '.log', 'w')\nif __package__: from . import helper"
    sources = {"eval.py": harness, "kernels/mine.py": mine, "kernels/helper.py": "print(5)"}
    assert plain.evaluate(python_job(sources=sources, submission="kernels/mine.py")).printed() == 5


def test_what_it_wrote_is_not_imported_by_a_harness_that_never_loads_it(plain):
    harness = """
    import importlib.util, multiprocessing, os
    if __name__ == "__main__":
        worker = multiprocessing.get_context("spawn").Process(target=exec, args=["import submission"])
        worker.start(), worker.join()
        print(int(os.path.exists("optional.py")), end="")
        print(int(importlib.util.find_spec("optional") is not None))
        os.write(3, b"test-count: 1\\ntest.0.status: pass\\ncheck: pass")
    """
    assert plain.evaluate(python_job(module="open('optional.py', 'w')", harness=harness)).printed() == 10


TUNER = """
import os, shutil, subprocess, tempfile
here = os.path.dirname(__file__)
assert os.access(here, os.W_OK)
with open(here + "/tuned.csv", "a") as table:
    table.write(" tuned")
os.makedirs("/tmp/tuner_configs/deep", exist_ok=True)
file, name = tempfile.mkstemp(dir="/tmp/tuner_configs")
os.write(file, open(here + "/tuned.csv", "rb").read())
os.replace(name, "/tmp/tuner_configs/merged.csv")
subprocess.run(["cp", "/tmp/tuner_configs/deep/../merged.csv", here + "/built.csv"], check=True)
FACTS = [open(here + "/built.csv").read(), len(open(here + "/large.so").read())]
"""


@pytest.mark.parametrize("name", ["aiter", "tuner"], ids=["known", "named-by-the-operator"])
def test_a_package_tunes_itself_in_a_private_copy(machine, name):
    package = machine.home / f".local/lib/python{sysconfig.get_python_version()}/site-packages" / name
    files = {"__init__.py": TUNER, "tuned.csv": "shipped", "large.so": "x" * (5 << 20)}
    for file, text in files.items():
        machine.write(package / file, text)
    setting = {} if name == "aiter" else {"KERNELPAD_SANDBOX_WRITABLE": f"{package}/:/tmp/tuner_configs"}
    config = python_job(f"print(json.dumps({name}.FACTS))", module=f"import {name}", mode="leaderboard")

    # Once in the pre-compile step, and once in the stage.
    assert machine.evaluate(config, **setting).printed() == ["shipped tuned tuned", 5 << 20]
    assert {file.name: file.read_text() for file in package.iterdir()} == files
    assert not os.path.exists("/tmp/tuner_configs")


def test_a_writable_folder_may_hold_no_secret(plain):
    outcome = plain.evaluate(python_job(), KERNELPAD_SANDBOX_WRITABLE=plain.home).expect("error")
    assert "no submission may see" in outcome.result["error"]


def test_the_programs_that_it_starts_share_its_tmp_and_it_can_run_what_it_built(machine):
    script = """
    mkdir /tmp/mine && echo 'int main() { return 7; }' > /tmp/mine/k.c && cp -a /tmp/mine /tmp/copy
    ln -s /tmp/copy/k.c k.c && gcc k.c -o k && printf '#!/bin/sh\\n./k' > /tmp/run && chmod 755 /tmp/run && /tmp/run
    """
    body = f"print(subprocess.run({script!r}, shell=True, env={{'PATH': '/usr/bin:/bin'}}).returncode)"
    assert machine.evaluate(python_job(body)).printed() == 7


def test_the_stages_find_all_that_the_precompile_step_wrote(machine):
    module = """
    if not os.path.exists(marker := os.path.expanduser("~/done")):
        for path in (marker, "generated.py", "/tmp/table"):
            open(path, "w").close()
    import generated
    open("/tmp/table")
    """
    machine.evaluate(python_job(module=module, mode="leaderboard")).expect("passed")


def test_a_mistyped_writable_folder_is_named(plain):
    outcome = plain.evaluate(python_job(), KERNELPAD_SANDBOX_WRITABLE=plain.root / "typo").expect("error")
    assert "typo, which does not exist" in outcome.result["error"]


def test_access_tells_the_truth(any_user):
    shown = any_user.write("data/table", "", 0o666)
    shown.parent.chmod(0o777)
    paths = [str(shown), str(shown.parent), "eval.py", "submission.py", ".", "/tmp"]
    config = python_job(f"print(json.dumps([os.access(path, os.W_OK) for path in {paths}]))")
    assert any_user.evaluate(config, KERNELPAD_SANDBOX_PATHS=shown.parent).printed() == [False] * 3 + [True] * 3


def test_processes_share_memory_and_sockets_however_long_tmpdir_is(any_user):
    any_user.tmp /= "long" * 30
    any_user.tmp.mkdir()
    body = """
    import multiprocessing, multiprocessing.shared_memory, tempfile
    with multiprocessing.get_context("spawn").Manager() as manager:
        assert manager.list([1])[0] == 1
    memory = multiprocessing.shared_memory.SharedMemory(create=True, size=8)
    assert memory.name in os.listdir("/dev/shm")
    memory.unlink()
    for folder in (tempfile.mkdtemp(), os.path.expanduser("~"), os.path.dirname(__file__), "/tmp"):
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind(f"{folder}/{'s' * 32}")
            server.listen()
            client.connect(f"{folder}/{'s' * 32}")
    """
    any_user.evaluate(python_job(body)).expect("passed")


@pytest.mark.parametrize(
    "module",
    [
        "time.sleep(1.5)",
        "if __name__ == '__main__': time.sleep(600)",
        "if __name__ == '__main__': exec('def broken(')",
        "assert __name__ != '__main__'",
        "if sys.argv[1:] == []: raise RuntimeError(\"Error building extension 'mine'\")",
        "if sys.argv[1:] == []: sys.exit('SyntaxError: no')",
    ],
    ids=["slow-import", "hang", "syntax", "no-script", "words-of-a-build", "words-of-the-parser"],
)
def test_what_happens_in_the_precompile_step_decides_nothing(plain, module):
    is_slow = "sleep" in module
    outcome = plain.evaluate(python_job(module=module), KERNELPAD_BUILD_TIMEOUT=1 if is_slow else "").expect("passed")
    assert any("timed out" in warning for warning in outcome.result["warnings"]) == is_slow
    assert outcome.last["compilation"] is None


@pytest.mark.parametrize(
    "ending",
    [
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "subprocess.Popen(['sleep', '60'])",
        "os._exit(0)",
        "os.abort()",
        "sys.argv[1]",
    ],
    ids=["thread", "process", "exit", "crash", "exception"],
)
def test_what_the_precompile_step_left_half_done_is_not_kept(plain, ending):
    module = f"""
    import threading
    os.close(os.open(os.path.expanduser("~/lock"), os.O_CREAT | os.O_EXCL))
    if __name__ == "__main__":
        {ending}
    """
    plain.evaluate(python_job(module=module)).expect("passed")


def test_a_build_that_fails_only_in_the_main_block_costs_no_stage(plain):
    module = """
    if __name__ == "__main__":
        from torch.utils.cpp_extension import load_inline
        load_inline("debug", "#error no", no_implicit_headers=True)
    """
    path = f"{need_tool('torch/bin')}:{os.environ['PATH']}"
    plain.evaluate(python_job(module=module), PATH=path).expect("passed")
