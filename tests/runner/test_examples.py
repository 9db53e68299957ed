"""Every example, right and wrong, through the real launcher, runner, sandbox and compilers."""

import base64
import json
import os

import pytest
from support import EXAMPLES, RUNNER, clean_environment, need_program, need_tool, run_program

GPU_EXAMPLES = [
    ("softmax-cuda", "nvcc", "90", "CUDA", "softmax_rows"),
    ("matmul-cuda", "nvcc", "90", "CUDA", "matmul_tiled"),
    ("softmax-hip", "hipcc", "gfx90a", "ROCm", "softmax_rows"),
]
# The vendors' compilers are slow, and test_emulated_gpu.py runs all of these.
if not os.environ.get("KERNELPAD_TEST_ALL"):
    del GPU_EXAMPLES[1:]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Shared, so that each task's harness is compiled once."""
    return tmp_path_factory.mktemp("examples-home")


@pytest.fixture
def run(kernelpad, home):
    def run_example(name, submission, *flags, expect, **variables):
        (file,) = (EXAMPLES / name).glob(f"{submission}.*")
        arguments = ("run", "--local", "--json", EXAMPLES / name, file, *flags)
        return json.loads(kernelpad(*arguments, env={"KERNELPAD_HOME": home, **variables}, expect=expect).stdout)

    return run_example


@pytest.fixture(scope="module")
def runtime(home):
    done = run_program([RUNNER, "--describe"], cwd=home, env=clean_environment(home), expect=0)
    return json.loads(done.stdout)["system"]["runtime"]


@pytest.fixture
def with_torch():
    return {"PATH": f"{need_tool('torch/bin')}:{os.environ['PATH']}"}


def lines_of(result, key):
    return result["runs"][key]["run"]["result"]


def failed_tests(result):
    lines = lines_of(result, "test")
    return [index for index in range(int(lines["test-count"])) if lines[f"test.{index}.status"] == "fail"]


def test_every_example_is_a_valid_task_with_a_right_and_a_wrong_submission(kernelpad):
    folders = sorted(path.parent for path in EXAMPLES.glob("*/task.yml"))

    kernelpad("check", *folders, expect=0)
    assert len(folders) == 6
    for folder in folders:
        assert [len(list(folder.glob(f"{stem}.*"))) for stem in ("submission", "wrong")] == [1, 1], folder


@pytest.mark.parametrize("name", ["softmax-cpp", "prefix-sum-python"])
def test_a_right_submission_is_ranked_and_profiled(run, name):
    result = run(name, "submission", "--mode", "leaderboard", "--profile", expect=0)

    assert list(result["runs"]) == ["test", "benchmark", "leaderboard", "profile.0", "profile.1"]
    assert {entry["verdict"] for entry in result["runs"].values()} == {"passed"}
    first, second = (float(lines_of(result, "leaderboard")[f"benchmark.{index}.mean"]) for index in (0, 1))
    assert result["score"] == pytest.approx((first * second) ** 0.5 / 1e9)
    assert base64.b64decode(lines_of(result, "profile.0")["benchmark.0.report"])


@pytest.mark.parametrize(("name", "reason"), [("softmax-cpp", "is nan"), ("prefix-sum-python", "[2048] is")])
def test_a_wrong_submission_fails_the_test_that_is_there_for_its_bug(run, name, reason):
    result = run(name, "wrong", "--mode", "leaderboard", expect=1)

    assert (result["verdict"], result["score"], failed_tests(result)) == ("wrong_answer", None, [3])
    assert reason in lines_of(result, "test")["test.3.error"]


def test_the_slow_softmax_is_right(run):
    assert run("softmax-cpp", "slow", expect=0)["verdict"] == "passed"


def test_the_torch_example_is_ranked_and_profiled(run, with_torch):
    result = run("rmsnorm-torch", "submission", "--mode", "leaderboard", "--profile", expect=0, **with_torch)

    assert result["score"] > 0
    assert result["runs"]["profile.0"]["verdict"] == "passed"
    assert "aten::" in base64.b64decode(lines_of(result, "profile.0")["benchmark.0.report"]).decode()


def test_the_wrong_torch_submission_fails_on_small_values(run, with_torch):
    result = run("rmsnorm-torch", "wrong", expect=1, **with_torch)

    assert failed_tests(result) == [2]
    assert "the output has wrong values" in lines_of(result, "test")["test.2.error"]


@pytest.mark.parametrize(("name", "compiler", "arch", "needs", "kernel"), GPU_EXAMPLES)
def test_a_gpu_example_compiles_and_links_and_then_asks_for_its_device(
    run, runtime, name, compiler, arch, needs, kernel
):
    need_program(compiler)
    if runtime == needs:
        pytest.skip("this machine has the GPU; scripts/gpu-check runs the example on it")

    result = run(name, "submission", "--arch", arch, expect=3)
    assert result["verdict"] == "no_device"
    assert result["runs"]["test"]["compilation"]["success"]

    built = run(name, "wrong", "--mode", "compile", "--arch", arch, expect=0)["runs"]["compile"]
    assert any(kernel in entry["name"] and entry["registers"] > 0 for entry in built["resources"])
