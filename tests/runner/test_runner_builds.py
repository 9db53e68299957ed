"""Native builds with the real compilers, and the cache."""

import os
import subprocess

import pytest
from runner_support import AS_IT_COMES, BUBBLEWRAP, LANDLOCK, NATIVE_HARNESS, machine_fixture, native_job, python_job
from support import need_program

machine = machine_fixture(*AS_IT_COMES)
either_user = machine_fixture(*BUBBLEWRAP)
any_machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK, ("self", "none"))


def counts(outcome):
    """How many sources were compiled, and how many came from the cache."""
    (line,) = (line.split() for line in outcome.log.splitlines() if line.startswith("sources: "))
    return int(line[1]), int(line[3])


def test_flags_defines_includes_and_libraries_take_effect(machine):
    machine.write("sdk/include/far.h", "int from_library();")
    source = machine.write("library.cpp", "int from_library() { return 1; }")
    (machine.root / "sdk/lib").mkdir()
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", machine.root / "sdk/lib/libmine.so"], check=True)
    submission = """
    #include <far.h>
    #include <near.h>
    int answer() { return from_library() + NEAR + VALUE + FLAG + BARE * 10000 * (__cplusplus == 201703); }
    """
    config = native_job(
        submission,
        mode="leaderboard",
        headers={"more/near.h": "#define NEAR 20"},
        include_dirs=["more", str(machine.root / "sdk/include")],
        defines={"VALUE": "100 + 200", "BARE": None},
        compile_flags=["-DFLAG=4000", "-std=c++17", "-x", "c++", f"-L{machine.root}/sdk/lib"],
        libraries=["mine"],
    )
    outcome = machine.evaluate(config)
    assert outcome.printed() == 14321
    assert counts(outcome) == (2, 0)
    assert outcome.result["machine"]["compiler"] == "g++"


@pytest.mark.parametrize(
    ("submission", "said", "action"),
    [
        ("int answer() { return nothing; }", "submission.cpp:1:23: error", "compiling submission.cpp"),
        ("", "undefined reference", "linking"),
    ],
)
def test_a_failed_build_shows_the_compilers_words(machine, submission, said, action):
    outcome = machine.evaluate(native_job(submission, mode="leaderboard")).expect("compile_error")
    assert (outcome.exit_code, list(outcome.runs), outcome.run["success"]) == (0, ["test"], False)
    assert said in outcome.last["compilation"]["stderr"]
    assert outcome.last["reason"].endswith(action)


def test_a_compile_time_out_is_a_failed_compilation(either_user):
    endless = """
    constexpr long spin() { long sum = 0; for (long i = 0; i < 2000000000; ++i) sum ^= i; return sum; }
    static_assert(spin() >= 0);
    """
    flags = ["-fconstexpr-loop-limit=2147483647", "-fconstexpr-ops-limit=99999999999"]
    outcome = either_user.evaluate(native_job(endless, compile_flags=flags), KERNELPAD_BUILD_TIMEOUT=1)
    compilation = outcome.expect("compile_error").last["compilation"]
    assert compilation["exit_code"] == 114
    assert "timed out after 1 s" in compilation["stderr"]


def test_the_next_submission_recompiles_only_itself(either_user):
    def build(number, **keys):
        outcome = either_user.evaluate(native_job(f"int answer() {{ return {number}; }}", **keys))
        assert outcome.printed() == number
        return counts(outcome)

    assert build(1) == (2, 0)
    assert build(2) == (1, 1)
    assert build(1) == (0, 2)
    assert build(1, defines={"OTHER": None}) == (1, 1)


def harness_printing(expression, before=""):
    return before + "\n" + NATIVE_HARNESS.replace('printf("%d", answer())', f'printf("%d", answer() + {expression})')


def test_a_new_value_of_a_macro_recompiles_only_the_sources_that_use_it(machine):
    def build(tile, base):
        harness = harness_printing("BASE", "// The submission chooses its TILE_SIZE.")
        config = native_job("int answer() { return TILE; }", harness=harness, defines={"TILE": tile, "BASE": base})
        outcome = machine.evaluate(config)
        return outcome.printed(), counts(outcome)

    assert [build("1", "10"), build("2", "10"), build("2", "20")] == [(11, (2, 0)), (12, (1, 1)), (22, (2, 0))]


@pytest.mark.parametrize(
    ("before", "keys"),
    [
        ("#define JOIN(a, b) a##b\n#define USED JOIN(TI, LE)", {}),
        ("#define USED TI\\\nLE", {}),
        ("", {"defines": {"USED": "TILE"}}),
        ("", {"compile_flags": ["-DUSED=TILE"]}),
        ("", {"compile_flags": ["@flags.txt"], "headers": {"flags.txt": "-DUSED=TILE"}}),
    ],
    ids=["pasted", "split", "in a value", "in a flag", "in a file of flags"],
)
def test_a_macro_reaches_a_harness_that_uses_it_in_a_roundabout_way(machine, before, keys):
    for tile in (1, 2):
        defines = keys.get("defines", {}) | {"TILE": str(tile)}
        config = native_job(harness=harness_printing("USED", before), **keys | {"defines": defines})
        assert machine.evaluate(config).printed() == 42 + tile


@pytest.mark.parametrize(("lang", "compiler"), [("cu", "nvcc"), ("hip", "hipcc")])
def test_a_gpu_compilers_every_pass_counts_as_a_use_of_a_macro(machine, lang, compiler):
    need_program(compiler)
    harness = """
    #if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    constexpr int value = ON_DEVICE;
    #else
    constexpr int value = ON_HOST;
    #endif
    int main() {}
    """
    for used, missing in [("ON_HOST", "ON_DEVICE"), ("ON_DEVICE", "ON_HOST")]:
        config = native_job("", lang=lang, harness=harness.replace(missing, "0"), mode="compile")
        outcome = machine.evaluate(config | {"defines": {used: "1", "TILE": "2"}}, PATH=os.environ["PATH"])
        harness_command = outcome.expect("passed").last["compilation"]["command"].split(" && ")[0]
        assert f"-D{used}=1" in harness_command and "-DTILE" not in harness_command


@pytest.mark.parametrize(
    "submission",
    [
        '#include "value.h"\nint answer() { return VALUE; }',
        "#define QUOTE(x) #x\n#include QUOTE(value.h)\nint answer() { return VALUE; }",
        r"""extern "C" char text[]; asm(".data; text: .incbin \"value.h\"; .text");
        int answer() { return text[14] - '0'; }""",
    ],
    ids=["include", "macro", "incbin"],
)
def test_a_changed_header_is_noticed(machine, submission):
    for value, expected in ((1, (2, 0)), (2, (1, 1))):
        outcome = machine.evaluate(native_job(submission, headers={"value.h": f"#define VALUE {value}\n"}))
        assert (outcome.printed(), counts(outcome)) == (value, expected)


def test_a_changed_header_of_the_machine_is_noticed_by_content(machine):
    config = native_job("#include <sdk.h>\nint answer() { return SDK; }", include_dirs=[str(machine.root / "my sdk")])
    for value, expected in ((1, (2, 0)), (1, (0, 2)), (2, (1, 1))):
        os.utime(machine.write("my sdk/sdk.h", f"#define SDK {value}\n"), (1000, 1000))
        outcome = machine.evaluate(config)
        assert (outcome.printed(), counts(outcome)) == (value, expected)


@pytest.mark.parametrize(
    ("flags", "text"),
    [(["@tuning.txt"], "-DVALUE={}"), (["-specs=tuning.txt"], "*cpp:\n+ -DVALUE={}\n\n")],
    ids=["options", "specs"],
)
def test_a_file_that_no_dependency_list_names_is_noticed(any_machine, flags, text):
    for value, expected in ((1, (2, 0)), (1, (0, 2)), (2, (2, 0))):
        config = native_job("int answer() { return VALUE; }", headers={"tuning.txt": text.format(value)})
        outcome = any_machine.evaluate(config | {"compile_flags": flags})
        assert (outcome.printed(), counts(outcome)) == (value, expected)


def test_nvcc_notices_its_options_file(machine):
    need_program("nvcc")
    for tile, verdict, expected in ((32, "passed", (2, 0)), (32, "passed", (0, 2)), (33, "compile_error", (2, 0))):
        config = native_job("static_assert(TILE % 32 == 0); int answer() { return 1; }", lang="cu", mode="compile")
        config |= {"headers": {"tuning.txt": f"-DTILE={tile}"}, "compile_flags": ["--options-file", "tuning.txt"]}
        assert counts(machine.evaluate(config, PATH=os.environ["PATH"]).expect(verdict)) == expected


@pytest.mark.parametrize("first_exists", [True, False])
def test_a_new_header_that_hides_another_is_noticed(machine, first_exists):
    machine.write("second/sdk.h", "#define SDK 1\n")
    if first_exists:
        (machine.root / "first").mkdir()
    flags = [f"-I{machine.root}/first", f"-I{machine.root}/second"]
    config = native_job("#include <sdk.h>\nint answer() { return SDK; }", compile_flags=flags)
    assert machine.evaluate(config).printed() == 1

    machine.write("first/sdk.h", "#define SDK 2\n")
    assert machine.evaluate(config).printed() == 2


def test_a_file_that_was_only_asked_for_is_noticed(machine):
    submission = '#if __has_include("fast.h")\nint answer() { return 2; }\n#else\nint answer() { return 1; }\n#endif'
    assert machine.evaluate(native_job(submission)).printed() == 1
    assert machine.evaluate(native_job(submission, headers={"fast.h": ""})).printed() == 2


def test_a_changed_compiler_of_the_same_version_is_noticed(machine):
    for value in (1, 2):
        machine.stand_in("g++", f'exec /usr/bin/g++ -DVALUE={value} "$@"')
        assert machine.evaluate(native_job("int answer() { return VALUE; }")).printed() == value


def test_another_compiler_version_gets_its_own_objects(machine):
    for version, expected in (("1.0.0", (2, 0)), ("1.0.0", (0, 2)), ("2.0.0", (2, 0))):
        machine.stand_in("g++", f'[ "$1" = --version ] && exec echo "g++ {version}"; exec /usr/bin/g++ "$@"')
        outcome = machine.evaluate(native_job())
        assert (counts(outcome), outcome.result["machine"]["compiler_version"]) == (expected, version)


def test_concurrent_jobs_share_a_cache_that_is_too_small(machine):
    folders = [machine.root / f"job-{number}" for number in range(4)]
    jobs = [
        machine.start(native_job(f"int answer() {{ return {number}; }}"), folder=folder, KERNELPAD_CACHE_LIMIT="16K")
        for number, folder in enumerate(folders)
    ]
    assert [machine.finish(job, folder).printed() for job, folder in zip(jobs, folders, strict=True)] == [0, 1, 2, 3]
    sizes = [entry.stat().st_size for entry in machine.home.glob("**/objects/*")]
    assert 0 < sum(sizes) <= 16384


def test_a_cache_that_cannot_be_written_is_only_a_warning(machine):
    outcome = machine.evaluate(native_job(), KERNELPAD_HOME=machine.write("a-file", ""))
    assert outcome.printed() == 42
    assert any("build cache is not in use" in warning for warning in outcome.result["warnings"])


KERNELS = """
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
__global__ void tile(float* data) {
    __shared__ float staged[256];
    staged[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = staged[255 - threadIdx.x];
}
template <int N>
__global__ void __launch_bounds__(1024) spill(volatile float* data) {
    float held[N];
#pragma unroll
    for (int i = 0; i < N; ++i) held[i] = data[i];
#pragma unroll
    for (int i = 0; i < N; ++i) data[i] = held[N - 1 - i];
}
int answer() { tile<<<1, 256>>>(nullptr); spill<160><<<1, 1024>>>(nullptr); return 0; }
"""


@pytest.mark.parametrize(("lang", "compiler", "arch"), [("cu", "nvcc", "90a"), ("hip", "hipcc", "gfx908")])
def test_gpu_code_builds_without_a_gpu_and_reports_its_resources(machine, lang, compiler, arch):
    need_program(compiler)
    variables = {"PATH": os.environ["PATH"], "CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
    compiled = machine.evaluate(native_job(KERNELS, lang=lang, mode="compile", arch=arch), **variables).expect("passed")
    assert arch in compiled.last["compilation"]["command"]
    assert "remark" not in compiled.last["compilation"]["stderr"]
    kernels = {kernel["name"]: kernel for kernel in compiled.last["resources"]}
    tile, spill = kernels["tile(float*)"], kernels["void spill<160>(float volatile*)"]
    assert (tile["shared_bytes"], tile["spills"]) == (1024, 0)
    assert 0 < tile["registers"] < spill["registers"] and spill["spills"] > 0
    assert tile["stack_bytes"] == 0 < spill["stack_bytes"]

    tested = machine.evaluate(native_job(KERNELS, lang=lang, arch=arch), **variables).expect("no_device")
    assert (tested.exit_code, counts(tested)) == (0, (0, 2))
    assert tested.last["compilation"]["success"] and tested.last["resources"] == compiled.last["resources"]
    assert "has no" in tested.run["stderr"]


def test_python_is_told_the_arch_to_compile_for(machine):
    config = python_job(module="print(os.environ['TORCH_CUDA_ARCH_LIST'])", mode="compile", arch="90a")
    assert machine.evaluate(config).expect("passed").last["compilation"]["stdout"] == "9.0a\n"


MACROS = [
    "Tile<8,4>",
    "f(a, b)",
    '"a,b"',
    "','",
    "'\"'",
    r'"a\n\\ \"b\", \\,"',
    '"$HOME $(echo) `echo` ${x}"',
    '"two  spaces; é & * ! # ~"',
    "a=b",
    "pair.a",
    "pair.lo",
    "",
]


@pytest.mark.parametrize(("lang", "compiler"), [("cpp", "g++"), ("cu", "nvcc"), ("hip", "hipcc")])
def test_a_macro_reaches_the_compiler_as_it_was_written(machine, lang, compiler):
    need_program(compiler)
    source = """
    #define TEXT(...) #__VA_ARGS__
    #define EXPANDED(...) TEXT(__VA_ARGS__)
    constexpr bool same(const char* a, const char* b) { return *a == *b && (!*a || same(a + 1, b + 1)); }
    int main() {}
    """
    source += "".join(f'static_assert(same(EXPANDED(M{i}), R"--({value})--"));\n' for i, value in enumerate(MACROS))
    config = native_job(lang=lang, mode="compile", defines={f"M{i}": value for i, value in enumerate(MACROS)})
    machine.evaluate(config | {"sources": {f"submission.{lang}": source}}, PATH=os.environ["PATH"]).expect("passed")


ANSWER = "int answer() { return 42; }"
NEEDS_TWO = "int answer(); int helper(); int main() { return answer() + helper(); }"


@pytest.mark.parametrize(
    ("lang", "harness", "missing"),
    [
        ("cpp", NEEDS_TWO, "helper()"),
        ("cu", NEEDS_TWO, "helper()"),
        ("cpp", "int answer(); int mian() { return answer(); }", "main"),
        ("cpp", "namespace my { extern int n; } int answer(); int main() { return answer() + my::n; }", "my::n"),
    ],
    ids=["function", "cuda", "main", "variable"],
)
def test_a_symbol_that_the_task_forgot_to_define_is_the_tasks_fault(machine, lang, harness, missing):
    need_program("nvcc" if lang == "cu" else "g++")
    config = native_job(ANSWER + "  // The main loop needs no helper.", lang=lang, harness=harness, mode="compile")
    outcome = machine.evaluate(config, PATH=os.environ["PATH"]).expect("error")
    assert f"the task's own code uses {missing}, which" in outcome.result["error"]


@pytest.mark.parametrize(
    ("submission", "headers"),
    [
        ("int unrelated() { return 1; }", {}),
        (ANSWER + "int helper(int) { return 1; }", {}),
        (ANSWER + "static int helper() { return 1; }", {}),
        (ANSWER, {"task.h": "int answer();\nint helper();"}),
        ("int mine(); int answer() { return mine(); }", {}),
    ],
    ids=["nothing defined", "other parameters", "static", "half of the header", "a symbol of its own"],
)
def test_a_symbol_that_the_submission_should_define_is_the_submitters_fault(machine, submission, headers):
    machine.evaluate(native_job(submission, harness=NEEDS_TWO, headers=headers)).expect("compile_error")
