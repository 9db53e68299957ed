"""Whose fault a failure is: found by trying without the submission, never from words in the output."""

import os
import subprocess

import pytest
from audited_jobs import example_job
from runner_support import AS_IT_COMES, HARNESS, machine_fixture, native_job, python_job
from support import need_program, need_tool

machine = machine_fixture(*AS_IT_COMES)
as_root = machine_fixture(("root", "auto"))


@pytest.mark.parametrize(("lang", "compiler", "arch"), [("cu", "nvcc", "999"), ("hip", "hipcc", "gfx9999")])
def test_an_arch_that_the_compiler_lacks_is_the_machines(machine, lang, compiler, arch):
    need_program(compiler)
    outcome = machine.evaluate(native_job(lang=lang, mode="compile", arch=arch), PATH=os.environ["PATH"])
    assert f"cannot build for {arch}" in outcome.expect("error").result["error"]


def test_a_host_compiler_that_nvcc_rejects_is_the_machines(machine):
    need_program("nvcc")
    future = machine.stand_in("future-g++", 'exec g++ -U__GNUC__ -D__GNUC__=99 "$@"')
    outcome = machine.evaluate(native_job(lang="cu", mode="compile"), PATH=os.environ["PATH"], NVCC_CCBIN=future)
    assert "unsupported GNU version" in outcome.expect("error").result["error"]
    assert outcome.exit_code == 3


@pytest.mark.parametrize("words", ["nvcc fatal : Unsupported gpu architecture", "No space left on device"])
def test_a_submission_cannot_talk_its_way_to_an_error(machine, words):
    need_program("nvcc")
    config = native_job(f'#line 1 "{words}"\n#error {words}', lang="cu", mode="compile")
    machine.evaluate(config, PATH=os.environ["PATH"]).expect("compile_error")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"libraries": ["nowhere"]}, "-lnowhere"),
        ({"compile_flags": ["-fno-such-flag"]}, "-fno-such-flag"),
        ({"harness": "#include <cutlass.h>"}, "compiling eval.cpp, which reads nothing of the submission"),
    ],
    ids=["library", "flag", "header"],
)
def test_what_the_task_needs_and_the_machine_lacks_is_an_error(machine, keys, said):
    assert said in machine.evaluate(native_job(**keys)).expect("error").result["error"]


@pytest.mark.parametrize("keys", [{"harness": '#include "submission.h"'}, {"compile_flags": ["-includesubmission.h"]}])
def test_a_harness_that_reads_the_submission_fails_by_it(machine, keys):
    config = native_job(**keys, headers={"submission.h": "#error mine"})
    del config["sources"]["submission.cpp"]
    machine.evaluate(config).expect("compile_error")


@pytest.mark.parametrize(
    "config",
    [
        native_job("char table[20 << 20] = {1}; int answer() { return table[0]; }"),
        python_job("open('x', 'w').write('x' * 9**8)"),
    ],
    ids=["build", "stage"],
)
def test_a_full_disk_is_the_machines(as_root, config):
    small_disk = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o size=8M none {as_root.tmp} && exec "$0"']
    if subprocess.run([*small_disk, "true"], capture_output=True).returncode != 0:
        pytest.skip("no file system can be mounted here")
    as_root.launcher = [*small_disk, as_root.runner]
    assert "disk of this machine is full" in as_root.evaluate(config).expect("error").result["error"]


@pytest.mark.parametrize(
    ("mode", "harness"),
    [
        ("private", "import not_installed\n" + HARNESS),
        ("profile", "from submission import run\nimport not_installed\n" + HARNESS),
        ("test", HARNESS.replace("    import submission", "    import not_installed")),
    ],
    ids=["first", "after-the-submission", "in-a-worker"],
)
def test_a_harness_that_cannot_import_its_packages_is_the_machines(machine, mode, harness):
    outcome = machine.evaluate(python_job(harness=harness, mode=mode, tests=[{"pool": 1}])).expect("error")
    assert outcome.result["error"].endswith("ModuleNotFoundError: No module named 'not_installed'")


@pytest.mark.parametrize(
    "use", ["import submission", "from submission import *", "from submission import TILE; range(TILE)"]
)
def test_a_submission_that_cannot_import_its_own_crashes(machine, use):
    machine.evaluate(python_job(module="import not_installed", harness=f"{use}\n{HARNESS}")).expect("crashed")


def test_a_package_that_the_reference_imports_late_is_the_machines(machine):
    config = example_job("prefix-sum-python", mode="test")
    config["sources"]["reference.py"] += "def ref_kernel(values): import not_installed"
    assert "not_installed" in machine.evaluate(config).expect("error").result["error"]
    machine.evaluate(example_job("prefix-sum-python", "def custom_kernel(_): import not_installed")).expect("crashed")


def test_a_harness_that_needs_the_seed_is_tried_with_another(machine):
    harness = "import os\nassert os.environ['POPCORN_SEED'] == '42' or os.getenv('POPCORN_SEED') == '1'\n" + HARNESS
    machine.evaluate(python_job("1 / 0", harness=harness, seed=42)).expect("crashed")


def test_a_library_that_links_and_cannot_be_loaded_is_the_machines(machine):
    library = machine.write("lib/libdep.so", "")
    build = ["g++", "-shared", "-Wl,-soname,libdep.so.1", "-xc++", "-", "-o", library]
    subprocess.run(build, input=b"int dep() { return 1; }", check=True)
    keys = {"libraries": ["dep"], "compile_flags": [f"-L{library.parent}"]}
    outcome = machine.evaluate(native_job("int dep(); int answer() { return dep(); }", **keys))
    assert "libdep.so.1 links, but cannot be loaded" in outcome.expect("error").result["error"]

    pretends = '#include <cstdio>\n#include <cstdlib>\nint answer() { puts("x.so => not found"); exit(127); }'
    machine.evaluate(native_job(pretends)).expect("crashed")


@pytest.mark.parametrize(("slow", "verdict"), [("eval.cpp", "error"), ("submission.cpp", "compile_error")])
def test_a_build_that_times_out_is_the_fault_of_the_file_that_was_slow(machine, slow, verdict):
    cxx = machine.stand_in("g++", f'case " $* " in *" {slow} "*) cat {slow}; sleep 60;; esac; exec /usr/bin/g++ "$@"')
    config = native_job(mode="compile")
    config["sources"] = dict(sorted(config["sources"].items(), key=lambda source: source[0] == slow))
    outcome = machine.evaluate(config, CXX=cxx, KERNELPAD_BUILD_TIMEOUT=4).expect(verdict)
    assert f"while compiling {slow}" in outcome.last["reason"]


@pytest.mark.parametrize(("compiler", "verdict"), [("g++", "compile_error"), ("false", "error")])
def test_a_failed_extension_is_tried_again_empty(machine, compiler, verdict):
    module = """
    from torch.utils.cpp_extension import load_inline
    load_inline("mine", "#error a slip", no_implicit_headers=True)
    """
    cxx = machine.stand_in("my-g++", f'case " $* " in *" -c "*) exec {compiler} "$@";; esac; exec g++ "$@"')
    path = f"{need_tool('torch/bin')}:{os.environ['PATH']}"
    outcome = machine.evaluate(python_job(module=module), PATH=path, CXX=cxx).expect(verdict)
    said = outcome.result["error"] or outcome.last["compilation"]["stderr"]
    assert ("cannot build even an empty .cpp extension" if verdict == "error" else "a slip") in said
