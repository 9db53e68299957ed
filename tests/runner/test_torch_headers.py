"""Precompiled PyTorch headers, with the real g++ and a small header in the place of PyTorch's, which takes a minute."""

import fcntl
import json
import os
import textwrap
import uuid

import pytest
from runner_support import AS_IT_COMES, BUBBLEWRAP, LANDLOCK, machine_fixture, processes_marked, python_job, wait_until
from support import need_tool

machine = machine_fixture(*AS_IT_COMES)
any_machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)

# __BASE_FILE__ names the file that the compiler was started on when it read this.
HEADER = """#pragma once
#define READ_FOR __BASE_FILE__
inline const char* read_for() { return READ_FOR; }
#ifdef TWICE
inline int number() { return 2 * NUMBER; }
#else
inline int number() { return NUMBER; }
#endif
"""
INCLUDE = "#include <torch/extension.h>\n"
FUNCTIONS = 'extern "C" const char* origin() { return read_for(); }\nextern "C" int answer() { return number(); }\n'

REPORT = """
library = ctypes.CDLL(path)
library.origin.restype = ctypes.c_char_p
print(json.dumps([library.answer(), b"main.cpp" not in library.origin()]))
"""
# The commands of torch.utils.cpp_extension, without the seconds that its import takes.
BUILD = """
# As cpp_extension does it.
open("main.cpp", "w").write({source!r})
compiler = os.environ.get("CXX", "c++")
flags = ["-DTORCH_EXTENSION_NAME=mine", "-isystem", {sdk!r}, "-fPIC", *{flags!r}]
subprocess.run([compiler, "-MMD", "-MF", "main.o.d", *flags, "-c", "main.cpp", "-o", "main.o"], check=True)
subprocess.run([compiler, "main.o", "-shared", "-o", "mine.so"], check=True)
path = "./mine.so"
"""


def install_header(machine, number=21):
    machine.write("sdk/torch/extension.h", HEADER.replace("NUMBER", str(number)))


def wait_for_preparation(machine):
    for lock in machine.home.glob("**/preparing.lock"):
        with lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)


def compile_only(machine, module, **variables):
    """Each is a new submission, so that nothing else is in the cache."""
    config = python_job(module=f"{textwrap.dedent(module)}\n# {uuid.uuid4()}", mode="compile")
    outcome = machine.evaluate(config, **{"KERNELPAD_SANDBOX_PATHS": machine.root / "sdk", **variables})
    wait_for_preparation(machine)
    return outcome.expect("passed")


def build_module(machine, source=INCLUDE, flags=("-O2",)):
    return BUILD.format(source=source + FUNCTIONS, sdk=str(machine.root / "sdk"), flags=flags) + REPORT


def build(machine, source=INCLUDE, flags=("-O2",), **variables):
    """The extension's answer, and whether its header was a precompiled one."""
    compilation = compile_only(machine, build_module(machine, source, flags), **variables).last["compilation"]
    assert compilation["stderr"] == ""
    return tuple(json.loads(compilation["stdout"]))


def warm(machine, **variables):
    install_header(machine)
    assert [build(machine, **variables) for _ in range(2)] == [(21, False)] * 2


def cached_headers(machine):
    return [file for file in machine.home.glob("**/objects/*.large") if file.open("rb").read(4) == b"gpch"]


def test_load_inline_uses_them_from_the_third_job_on(machine):
    python = need_tool("torch/bin/python3")
    install_header(machine)
    # -I comes before PyTorch's own folders.
    module = f"""
from torch.utils.cpp_extension import load_inline
path = load_inline("mine", {INCLUDE + FUNCTIONS!r}, extra_include_paths=[{str(machine.root / "sdk")!r}],
                   extra_cflags=["-O3"], is_python_module=False, verbose=True)
"""
    variables = {"PATH": f"{python.parent}:{os.environ['PATH']}", "KERNELPAD_SANDBOX_PATHS": machine.root / "sdk"}
    for headers in (0, 1):
        compile_only(machine, module, **variables)
        assert len(cached_headers(machine)) == headers
    outcome = machine.evaluate(python_job(module=module + REPORT), **variables).expect("passed")
    assert outcome.run["stdout"].splitlines() == ["ninja: no work to do.", "[21, true]"]
    again = machine.evaluate(python_job(module=module + REPORT, mode="compile"), **variables).expect("passed")
    assert again.last["compilation"]["stdout"] == outcome.run["stdout"]


def test_prepare_makes_them_for_the_first_job(machine):
    python = need_tool("torch/bin/python3")
    install_header(machine)
    # CPATH comes before PyTorch's own folders.
    variables = {"PATH": f"{python.parent}:{os.environ['PATH']}", "CPATH": machine.root / "sdk"}
    process = machine.start(None, "--prepare", **variables)
    assert (process.communicate(timeout=300)[0].count("precompiling torch headers"), process.returncode) == (2, 0)
    module = f"""
from torch.utils.cpp_extension import load_inline
path = load_inline("mine", {INCLUDE + FUNCTIONS!r}, extra_cflags=["-O3"], is_python_module=False)
"""
    assert machine.evaluate(python_job(module=module + REPORT), **variables).printed() == [21, True]


def test_no_job_waits_for_them_and_a_job_ends_the_making(machine):
    install_header(machine)
    variables = {"KERNELPAD_SANDBOX_PATHS": machine.root / "sdk", "CXX": machine.root / "sdk/c++"}
    machine.write("sdk/c++", '#!/bin/sh\ncase "$*" in *c++-header*) sleep 987.654;; esac\nexec g++ "$@"', 0o755)
    for number in range(2):
        machine.evaluate(python_job(module=f"{build_module(machine)}# {number}", mode="compile"), **variables)
    wait_until(lambda: processes_marked("987.654"))
    machine.evaluate(python_job()).expect("passed")
    wait_for_preparation(machine)
    assert not processes_marked("987.654") and not cached_headers(machine)


def test_they_are_used_only_where_they_change_nothing(machine):
    warm(machine)
    assert build(machine) == (21, True)
    assert build(machine, INCLUDE * 2, ["-O2", "-DTILE=32"]) == (21, True)
    assert build(machine, flags=["-O2", "-DTWICE"]) == (42, False)
    assert build(machine, "#define TWICE\n" + INCLUDE) == (42, False)
    assert build(machine, flags=["-O3"]) == (21, False)
    assert build(machine, flags=["-O2", "-fwrapv"]) == (21, False)


def test_a_compiler_named_in_cxx_gets_its_own(machine):
    warm(machine)
    warm(machine, CXX="/usr/bin/g++")
    assert build(machine, CXX="/usr/bin/g++") == (21, True)


def test_a_changed_header_is_noticed_and_made_again_in_time(machine):
    warm(machine)
    install_header(machine, 22)
    assert [build(machine) for _ in range(3)] == [(22, False)] * 2 + [(22, True)]


def test_an_extension_that_was_built_from_them_is_not_reused_once_a_header_has_changed(machine):
    warm(machine)
    build_once = "if not os.path.exists('mine.so'):\n    time.sleep(0.5)" + textwrap.indent(
        BUILD.format(source=INCLUDE + FUNCTIONS, sdk=str(machine.root / "sdk"), flags=["-O2"]), "    "
    )
    config = python_job("path = './mine.so'" + REPORT, module=build_once)
    for number, is_precompiled in ((21, True), (22, False)):
        outcome = machine.evaluate(config, KERNELPAD_SANDBOX_PATHS=machine.root / "sdk")
        assert outcome.printed() == [number, is_precompiled]
        install_header(machine, 22)


def test_a_damaged_one_is_a_miss(machine):
    warm(machine)
    [header] = cached_headers(machine)
    with header.open("r+b") as file:
        file.seek(header.stat().st_size // 2)
        file.write(b"damage")
    assert build(machine) == (21, False)


@pytest.mark.parametrize("limit", ["0", "64K"])
def test_none_is_kept_beyond_the_caches_limit(machine, limit):
    warm(machine, KERNELPAD_CACHE_LIMIT=limit)
    assert not cached_headers(machine)


def test_a_cache_that_cannot_be_written_fails_no_job(machine):
    warm(machine, KERNELPAD_HOME=machine.write("a-file", ""))


def test_a_submission_cannot_change_them(any_machine):
    warm(any_machine)
    module = """
    # Beside the wrapper that cpp_extension would find.
    import glob, shutil
    [header] = glob.glob(os.path.dirname(shutil.which("c++")) + "/../*.gch")
    def through_a_link():
        os.link(header, "mine")
        # A sandbox that refuses the link may give a copy in its place.
        open("mine" if os.path.samefile("mine", header) else header, "ab")
    direct = [lambda: open(header, "ab"), lambda: os.truncate(header, 1), lambda: os.remove(header)]
    for change in [*direct, through_a_link]:
        try:
            change()
            print("changed")
        except OSError:
            print("refused")
    """
    assert compile_only(any_machine, module).last["compilation"]["stdout"].split() == ["refused"] * 4
    assert build(any_machine) == (21, True)


@pytest.mark.parametrize("flag", ["-I.", "-I/tmp", "-I{task}", "-include{task}/eval.py", "-fplugin=x", "@flags", ""])
def test_a_submission_chooses_only_listed_flags_and_the_machines_folders(machine, flag):
    install_header(machine)
    module = f"""
    # What cpp_extension's commands would leave.
    flags = ["-I{machine.root}/sdk", {flag!r}.format(task=os.path.dirname(__file__)) or "-O2"]
    json.dump({{"flags": flags}}, open(os.path.expanduser("~/.kernelpad-compiles"), "w"))
    """
    for _ in range(2):
        compile_only(machine, module)
    assert len(cached_headers(machine)) == (flag == "")
