"""task.yml, settings and flags, through `pack` and `check`."""

import json
import random
import struct

import pytest
import yaml
from support import EXAMPLES, decode_payload

TASK = """\
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "eval.py", "source": "../eval.py"}
lang: "py"
description: |
  Adds µ-sized vectors.
config:
  main: "eval.py"
tests:
  - {"size": 127, "seed":402}
benchmarks:
  - {"size": 1024, "seed": 1}
"""


@pytest.fixture
def task(tmp_path):
    folder = tmp_path / "add"
    folder.mkdir()
    (tmp_path / "eval.py").write_bytes(b"first\r\nsecond\r\n")
    (folder / "submission.py").write_text("answer = 42\n")
    (folder / "task.yml").write_text(TASK)
    return folder


def pack(kernelpad, *arguments, **options):
    return json.loads(kernelpad("pack", *arguments, expect=0, **options).stdout)


def test_a_python_task_packs_to_kernelbots_config(kernelpad, task):
    config = pack(kernelpad, task, "--mode", "leaderboard", "--seed", "010")

    assert config == {
        "lang": "py",
        "mode": "leaderboard",
        "main": "eval.py",
        "sources": {"submission.py": "answer = 42\n", "eval.py": "first\nsecond\n"},
        "arch": None,
        "tests": [{"size": 127, "seed": 402}],
        "benchmarks": [{"size": 1024, "seed": 1}],
        "test_timeout": 180,
        "benchmark_timeout": 180,
        "ranked_timeout": 180,
        "ranking_by": "last",
        "seed": 10,
        "multi_gpu": False,
        "task_name": "add",
        "submission": "submission.py",
    }
    payload = kernelpad("pack", task, "--mode", "leaderboard", "--seed", "10", "--payload", expect=0).stdout
    assert decode_payload(payload) == config


def test_a_native_task_splits_sources_from_headers_and_keeps_its_build_options(kernelpad, task):
    native = TASK.replace('"py"', "cu").replace(
        'main: "eval.py"',
        "sources: [eval.py]\n  defines: {N: 0x10, FAST: }\n  compile_flags: [-G]\nlibraries: [cublas]",
    )
    (task / "task.yml").write_text(native)

    config = pack(kernelpad, task, "--gpu", "b200_nebius")

    assert (list(config["sources"]), list(config["headers"])) == (["eval.py"], ["submission.py"])
    assert config["defines"] == {"N": "16", "FAST": None}
    assert (config["compile_flags"], config["libraries"], config["arch"]) == (["-G"], ["cublas"], "100a")


def test_cases_are_spelled_as_python_prints_what_pyyaml_reads(kernelpad, task):
    scalars = """true True yes ON false No off y n 010 0x1F 0b11 1_000 1:30 -1:30:05 +5 -0 00 0_7 09 0o10 1e-3 1.0e3
        1.0e-3 1.0e+3 1.0e-5 1.0e+16 1.0e+15 0.0001 .5 -.5 5. 1_0.2_5 1:30.5 -0.0 .inf -.INF .nan ~ null Null "dense"
        '1' "true" 18446744073709551615 -9223372036854775808 [96,128] [a,true,null,1.5,'1'] ["it's",'a"b',"\\\\"] [] µ
        [[1,2],[]] [.nan] tRue 1.0e+999"""
    generator = random.Random(7)
    doubles = [struct.unpack("d", generator.randbytes(8))[0] for _ in range(200)]
    values = [*scalars.split(), "{a: 1, b: [x]}", "!!str 5", "two words", *(f"{number:.17e}" for number in doubles)]
    cases = "".join(f"  - z: 0\n    value: {value}\n    a: 1\n    z: 2\n" for value in values)
    cases += "  - &base {m: 1, n: 2}\n  - {k: 3, <<: *base, n: 4}\n"
    text = TASK.replace('  - {"size": 127, "seed":402}\n', cases)
    (task / "task.yml").write_text(text)
    expected = ["; ".join(f"{key}: {value}" for key, value in case.items()) for case in yaml.safe_load(text)["tests"]]

    checked = json.loads(kernelpad("check", task, "--json", expect=0).stdout)
    sent = pack(kernelpad, task)["tests"]

    assert checked["tasks"][0]["tests"] == expected
    assert ["; ".join(f"{key}: {value}" for key, value in case.items()) for case in sent] == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('lang: "py"', 'lang: "rust"', "task.yml:4: unknown language 'rust'"),
        ('lang: "py"', "", "'lang' is missing"),
        ("tests:", "test:", "task.yml:9: unknown key 'test'"),
        ("  main:", "  mian:", "task.yml:8: unknown key 'mian' in config"),
        ('main: "eval.py"', "main: other.py", "task.yml:8: main names 'other.py'"),
        ("../eval.py", "../gone.py", "task.yml:3: cannot read add/../gone.py: No such file"),
        ('"name": "eval.py"', '"name": "../eval.py"', "task.yml:3: the file name '../eval.py' leaves the folder"),
        ("@SUBMISSION@", "submission.py", "no file has the source @SUBMISSION@"),
        ('"seed":402}', '"seed": [402}', "task.yml:10: not valid YAML"),
        ('"seed":402}', "seed:402}", "task.yml:10: the case key 'seed:402'"),
        ("402", " 2025-10-14", "task.yml:10: 2025-10-14 is a date"),
        ("402", " 99999999999999999999", "task.yml:10: 99999999999999999999 is not an integer of at most 64 bits"),
        ("402", ' "a\\nb"', "task.yml:10: the case"),
        ('{"size": 127, "seed":402}', "127", "task.yml:10: each of the tests must be a map"),
        ('{"size": 127, "seed":402}', "&loop {a: *loop}", "exceeds the limit"),
        ("402", " " + "[" * 5000 + "]" * 5000, "limit of 32 levels"),
        ("tests:", "test_timeout: soon\ntests:", 'task.yml:9: test_timeout must be a whole number, not "soon"'),
        ("tests:", "multi_gpu: true\ntests:", "task.yml:11: the case 'size: 127; seed: 402' has no world_size"),
        ('tests:\n  - {"size": 127, "seed":402}\n', "", "task.yml: mode test needs tests"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_task_names_file_line_and_cause(kernelpad, task, old, new, message):
    (task / "task.yml").write_text(TASK.replace(old, new))

    done = kernelpad("pack", "add", "--json", expect=2)

    assert message in done.stderr
    assert message in json.loads(done.stdout)["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "gone.py"], "cannot read gone.py"),
        (["add", "--mode", "fast"], "unknown mode 'fast'"),
        (["add", "--gpu", "H9000"], "unknown GPU 'H9000'"),
        (["add", "--seed", "1.5"], "--seed must be a whole number"),
        (["add", "--profile-source"], "apply to profile runs"),
        (["add", "--mode", "profile", "--benchmark", "1"], "no benchmark 1"),
        (["add", "--mode", "profile", "--trace-metadata", "launch,colour"], "unknown metadata group 'colour'"),
        (["add", "--no-such-flag"], "--no-such-flag"),
        (["add", "--config", "config.json"], "either a TASK or --config"),
        (["--config", "add/task.yml"], "not valid JSON"),
    ],
)
def test_a_bad_command_line_exits_2_with_one_json_document(kernelpad, task, arguments, message):
    failure = json.loads(kernelpad("pack", *arguments, "--json", expect=2).stdout)

    assert message in failure["error"]
    assert (failure["success"], failure["verdict"], failure["exit_code"]) == (False, "error", 2)


def test_a_submission_that_is_not_text_or_too_large_is_refused(kernelpad, task):
    (task / "submission.py").write_bytes(b"fine\ncaf\xe9\n")
    assert "submission.py:2: not UTF-8" in kernelpad("pack", task, expect=2).stderr

    (task / "submission.py").write_bytes(b"x" * (32 * 1024 * 1024 + 1))
    assert "limit of 32 MiB" in kernelpad("pack", task, expect=2).stderr


def test_the_gpu_comes_from_the_flag_then_the_submission_then_the_task(kernelpad, task):
    assert "runtime" not in pack(kernelpad, task)
    (task / "task.yml").write_text(TASK + "gpus: [H100, CPU]\n")
    assert pack(kernelpad, task)["runtime"] == "CPU"
    (task / "submission.py").write_text("#!POPCORN leaderboard add\n#!POPCORN GPUs mi300 NVIDIA\n")
    assert pack(kernelpad, task)["runtime"] == "ROCm"
    assert pack(kernelpad, task, "--gpu", "nvidia")["runtime"] == "CUDA"
    (task / "submission.py").write_text("\n//!POPCORN gpu T4\n")
    assert "submission.py:2: unknown GPU 'T4'" in kernelpad("pack", task, expect=2).stderr
    assert pack(kernelpad, task, "--local")["runtime"] == "CPU"


def test_kernelpad_yml_adds_and_changes_gpus(kernelpad, task, tmp_path):
    (tmp_path / "kernelpad.yml").write_text("gpus:\n  H100: {runtime: cuda, arch: 90a}\n  mi300: {arch: gfx942}\n")

    assert pack(kernelpad, task, "--gpu", "h100")["arch"] == "90a"
    assert pack(kernelpad, task, "--gpu", "MI300")["arch"] == "gfx942"
    assert pack(kernelpad, task, "--gpu", "H100", "--arch", "80")["arch"] == "80"

    (tmp_path / "kernelpad.yml").write_text("gpus:\n  H100: {arch: 90a}\n")
    assert "kernelpad.yml:2: 'runtime' is missing from H100" in kernelpad("pack", task, expect=2).stderr


def test_a_file_in_the_working_folder_cannot_redirect_the_token(kernelpad, task, tmp_path):
    (tmp_path / "kernelpad.yml").write_text("api_url: http://127.0.0.1:9\n")

    assert "kernelpad.yml:1: api_url" in kernelpad("pack", task, expect=2).stderr
    kernelpad("pack", task, "--settings", "kernelpad.yml", expect=0)


def test_flags_reshape_a_stored_config(kernelpad, task, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(pack(kernelpad, task) | {"future_key": 1}))

    config = pack(kernelpad, "--config", "config.json", "--mode", "benchmark", "--profile", "--trace-id", "x-{index}")

    assert (config["mode"], config["profile"], config["trace_id"]) == ("benchmark", True, "x-{index}")


def test_check_shows_every_task_even_after_a_bad_one(kernelpad, task):
    examples = sorted(EXAMPLES.glob("*/task.yml"))

    done = kernelpad("check", "gone", task, *examples, expect=2)

    assert "cannot read gone" in done.stderr
    assert done.stdout.count(": valid") == len(examples) + 1 > 1
    assert "0  size: 127; seed: 402" in done.stdout
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("cases", "warning"),
    [
        (["size: 1, seed: false", "size: 2, seed: 'False'"], "10: seed reaches the harness as the text False"),
        (["size: 010, seed: 07"], "10: YAML reads 010 as octal, which is 8"),
        (["size: 1:30, seed: 0x1F"], "10: YAML reads 1:30 in base 60, as 90"),
        (["size: on, seed: 'on'"], "10: YAML reads on as True"),
        (["size: 0.5, seed: dense"], "10: size is '0.5', and most of kernelbot's harnesses exit with 113"),
        (["size: [1, 2], seed: -1"], "10: size is '[1, 2]', and most"),
        (["size: , seed: 1"], "10: size has no value and reaches the harness as None"),
        (["size: 1, seed: 1", "size: 1, sede: 1"], "11: this case has 'sede' where others have 'seed'"),
        (["size: 1, seed: 1", "size: 1, seed: 1, k: 1"], "11: this case has 'k', which others lack"),
        (["seed: 1", "size: 1, seed: 1"], "10: this case lacks 'size', which others have"),
        (["size: 1, seed: 1, size: 2"], "10: 'size' is given again"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_check_warns_once_of_each_trap_and_still_passes(kernelpad, task, cases, warning):
    tests = "".join(f"  - {{{case}}}\n" for case in cases)
    (task / "task.yml").write_text(TASK.replace('  - {"size": 127, "seed":402}\n', tests))

    [checked] = json.loads(kernelpad("check", "add", "--json", expect=0).stdout)["tasks"]

    [only] = checked["warnings"]
    assert only.startswith(f"add/task.yml:{warning}")
    assert kernelpad("check", "add", expect=0).stderr == f"warning: {only}\n"


def test_check_knows_what_the_native_harness_reads_and_what_a_compiler_does_not(kernelpad, task, tmp_path):
    (tmp_path / "eval.py").write_text("#include <kernelpad/harness.hpp>\n")
    native = TASK.replace('"py"', "cpp").replace('main: "eval.py"', "sources: [eval.py]\n  defines: {FAST: true}")
    case = "  - {causal: false, scale: 0.5, shape: [1, 2], eps: 1e-3}\n"
    (task / "task.yml").write_text(native[: native.index("tests:")] + "benchmarks:\n" + case * 2)

    warnings = kernelpad("check", "add", expect=0).stderr.replace("warning: add/task.yml:", "").splitlines()

    assert warnings == [
        "9: the compiler gets -DFAST=True, and to #if that is 0; write 1 or 0",
        "11: YAML reads 1e-3 as text; a number has a point and a signed exponent, as 1.0e-3 has (and 1 more like it)",
        "10: without ranking_by only the last of the 2 benchmarks is timed; set it to geom, mean or last",
        "12: this benchmark repeats the one at add/task.yml:11",
    ]


def test_too_many_values_are_refused(kernelpad, task):
    (task / "task.yml").write_text("tests: [" + "1," * 200_000 + "]")
    assert "the file exceeds the limit of 200000 values" in kernelpad("check", task, expect=2).stderr


def test_a_large_file_of_few_values_is_read(kernelpad, task):
    (task / "task.yml").write_text(TASK + f'templates: "{"1," * 500_000}"\n')
    kernelpad("check", task, expect=0)


def test_a_file_over_the_size_limit_is_refused_before_it_is_parsed(kernelpad, task):
    (task / "task.yml").write_text("[" + "1," * 600_000)
    assert "limit of 1" in kernelpad("check", task, expect=2).stderr


def test_a_repeat_is_found_among_the_most_benchmarks_whatever_the_order_of_its_keys(kernelpad, task):
    cases = "".join(f"  - {{size: {size}, seed: 2}}\n" for size in range(9998))
    (task / "task.yml").write_text(TASK + cases + "  - {seed: 2, size: 1}\nranking_by: geom\n")
    warnings = kernelpad("check", "add", expect=0).stderr.splitlines()
    assert warnings == ["warning: add/task.yml:10011: this benchmark repeats the one at add/task.yml:14"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{kernel: launch}", "no file of the task has the name 'launch'"),
        ("{check: 'a b'}", "'a b' is not the name of a function"),
        ("{chek: x}", "chek"),
    ],
)
def test_a_wrong_name_for_the_audit_is_refused(kernelpad, task, text, problem):
    (task / "task.yml").write_text(f"{TASK}audit: {text}\n")
    assert problem in kernelpad("check", task, expect=2).stderr


def test_the_audit_can_be_turned_off(kernelpad, task):
    (task / "task.yml").write_text(f"{TASK}audit: false\n")
    assert json.loads(kernelpad("pack", task, expect=0).stdout)["audit"] is False


def test_a_task_can_have_its_ranked_jobs_explore(kernelpad, task):
    (task / "task.yml").write_text(f"{TASK}explore: 50\n")
    assert json.loads(kernelpad("pack", task, expect=0).stdout)["ranked_explore"] == 50
    (task / "task.yml").write_text(f"explore: -1\n{TASK}")
    assert "task.yml:1: explore must be 0 to" in kernelpad("pack", task, expect=2).stderr
