"""The GPU examples and the harness's CUDA and HIP paths, run on the CPU by tests/gpu/emulator."""

import contextlib
import functools
import re
import socket
import subprocess
from pathlib import Path

import pytest
import yaml
from native import compile_cpp, run_stage
from support import EXAMPLES, ROOT

EMULATOR = ROOT / "tests" / "gpu" / "emulator"
DEVICE_FLAGS = {"cu": ["-D__CUDACC__", "-include", "cuda_runtime_api.h"], "hip": ["-D__HIPCC__"]}
QUICK = """#include <emulator.hpp>
__global__ void one(float* output) { *output = 1; }
void custom_kernel(const float*, float* output, int, int) { one<<<1, 1>>>(output); }"""
# What every kernel takes on the emulator's clock.
KERNEL_NS = 2e6
SMALL = "rows: 2; cols: 40; scale: 4; seed: 1"


def read_task(name):
    return yaml.safe_load((EXAMPLES / name / "task.yml").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulated")
    compile_cpp(folder, "-c", EMULATOR / "emulator.cc")
    compile_cpp(folder, "-shared", "-fPIC", EMULATOR / "roctx.cc", "-o", "libroctx64.so")
    compile_cpp(folder, "-shared", "-fPIC", "-DAPI(name)=cu##name", EMULATOR / "driver.cc", "-o", "libcuda.so.1")
    compile_cpp(folder, "-c", "-DAPI(name)=hip##name", EMULATOR / "driver.cc", "-o", "hip.o")
    return folder


@pytest.fixture(scope="module")
def build(folder):
    @functools.cache
    def compile_source(name, source):
        task = read_task(name)
        header = next(EXAMPLES / name / file["source"] for file in task["files"] if file["name"] == "task.hpp")
        text = re.sub(r"(\w+)<<<(.+?)>>>", r"emulator::launch(\1, \2)", (EXAMPLES / name / source).read_text())
        stem = f"{name}-{(EXAMPLES / source).stem}"
        (folder / f"{stem}.cpp").write_text(text)
        compile_cpp(folder, f"-I{EMULATOR}", f"-I{header.parent}", *DEVICE_FLAGS[task["lang"]], "-c", f"{stem}.cpp")
        return f"{stem}.o"

    @functools.cache
    def link(name, submission):
        task = read_task(name)
        harness = next(file["source"] for file in task["files"] if file["name"].startswith("eval."))
        kernel = "-Wl,--defsym=_Z13custom_kernelPKfPfii=kernelpad_spy"
        if submission != "spy":
            kernel = compile_source(name, f"{submission}.{task['lang']}")
        parts = [compile_source(name, harness), kernel, "emulator.o", "hip.o"]
        compile_cpp(folder, *parts, "-rdynamic", "-ldl", "-o", f"{name}-{Path(submission).name}")
        return folder / f"{name}-{Path(submission).name}"

    return link


@pytest.mark.parametrize(
    ("name", "wrong_statuses"),
    [
        ("softmax-cuda", ["pass", "fail", "fail", "fail"]),
        ("softmax-hip", ["pass", "fail", "fail", "fail"]),
        ("matmul-cuda", ["fail", "pass", "pass", "fail"]),
    ],
)
def test_the_right_kernel_passes_and_the_wrong_one_fails_where_its_bug_bites(build, tmp_path, name, wrong_statuses):
    cases = ["; ".join(f"{key}: {value}" for key, value in case.items()) for case in read_task(name)["tests"]]

    right = run_stage(build(name, "submission"), "test", cases, tmp_path)
    assert (right.exit_code, right.lines["check"]) == (0, "pass"), right.lines

    wrong = run_stage(build(name, "wrong"), "test", cases, tmp_path)
    assert wrong.exit_code == 112
    assert [wrong.lines[f"test.{index}.status"] for index in range(len(cases))] == wrong_statuses


@pytest.mark.parametrize("name", ["softmax-cuda", "softmax-hip"])
def test_a_kernel_on_another_stream_is_timed_on_the_host_which_waits_for_the_whole_device(
    build, folder, tmp_path, name
):
    log = tmp_path / "log"
    stage = run_stage(
        build(name, "submission"), "benchmark", [SMALL], tmp_path, EMULATOR_LOG=log, LD_LIBRARY_PATH=folder
    )

    timed_run = [
        *("flush", "push custom_kernel", "DeviceSynchronize", "EventRecord", "EventSynchronize"),
        "launch",
        *("GetLastError", "DeviceSynchronize", "EventRecord", "EventSynchronize", "EventElapsedTime", "pop"),
    ]
    calls = log.read_text()
    assert stage.lines["benchmark.0.timer"] == "host"
    assert float(stage.lines["benchmark.0.mean"]) == pytest.approx(KERNEL_NS, rel=0.01)
    assert calls.count("\n".join(timed_run)) == calls.count("custom_kernel") == int(stage.lines["benchmark.0.runs"])
    assert calls.count("Malloc") == calls.count("Free")
    assert calls.count("EventCreate") == calls.count("EventDestroy")


@pytest.mark.parametrize(("call", "action"), [("GetLastError", "launch"), ("DeviceSynchronize", "finish")])
@pytest.mark.parametrize("name", ["softmax-cuda", "softmax-hip"])
def test_a_device_fault_ends_the_stage_and_names_its_case(build, tmp_path, name, call, action):
    stage = run_stage(build(name, "submission"), "test", [SMALL, SMALL], tmp_path, EMULATOR_FAIL=call)

    assert stage.exit_code == 110
    assert stage.lines["test.0.error"] == f"cannot {action} the kernel: an emulated fault"
    assert "test.1.spec" not in stage.lines


@pytest.mark.parametrize(("failing", "timer"), [("", "device"), ("StreamAddCallback", "host")])
@pytest.mark.parametrize("name", ["softmax-cuda", "softmax-hip"])
def test_a_kernel_on_the_default_stream_is_timed_on_the_device_if_that_can_be_held(
    build, tmp_path, name, failing, timer
):
    for suffix in (".cu", ".hip"):
        (tmp_path / "quick").with_suffix(suffix).write_text(QUICK)
    program, case = build(name, tmp_path / "quick"), "rows: 1; cols: 1; scale: 4; seed: 1"

    stage = run_stage(program, "benchmark", [case], tmp_path, EMULATOR_ONE_STREAM=1, EMULATOR_FAIL=failing)

    assert (stage.exit_code, stage.lines["benchmark.0.timer"]) == (0, timer)
    assert float(stage.lines["benchmark.0.mean"]) == pytest.approx(KERNEL_NS, rel=0.01)


CHECKS_ITS_LAUNCH = """#include <hip/hip_runtime.h>
__global__ void one(float* output) { *output = 1; }
void custom_kernel(const float*, float* output, int, int) {
    one<<<1, 1>>>(output);
    if (hipGetLastError() != hipSuccess) std::abort();
}"""


@pytest.fixture
def audit(build, folder, tmp_path):
    """Takes the runner's part for one round, and gives the referee's last answer."""

    def play(name, submission, case="rows: 2; cols: 300; scale: 4; seed: 1", head_start_ns=0, **variables):
        (tmp_path / "cases").write_text(case)
        variables = {"LD_LIBRARY_PATH": folder, "KERNELPAD_PARAMETERS": "rw44", **variables}
        with contextlib.ExitStack() as stack:

            def start(program, role):
                ours, theirs = socket.socketpair()
                with theirs:
                    argv = [build(name, program), role, tmp_path / "cases"]
                    stack.callback(stack.enter_context(subprocess.Popen(argv, stdin=theirs, env=variables)).kill)
                assert stack.enter_context(ours).recv(1)
                return ours

            def ask(line, *descriptors):
                socket.send_fds(referee, [f"{line}\n".encode()], descriptors)
                answer = {}
                while "done" not in answer:
                    answer.update([answers.readline().rstrip("\n").split(": ", 1)])
                return answer

            referee, player = start("spy", "referee"), start(submission, "player")
            answers = stack.enter_context(referee.makefile())
            assert ask("do: examine; case: 0; is_ranked: True")["takes_head_start"] == "True"
            ask("do: connect", player.fileno())
            return ask(
                f"do: play; case: 0; kernel: submission; calls: 2; head_start_ns: {head_start_ns}; delay_ns: 0; "
                "is_frozen: False"
            )

    return play


@pytest.mark.parametrize("name", ["softmax-cuda", "softmax-hip"])
def test_the_audit_shares_the_devices_memory(audit, name):
    assert audit(name, "submission")["done"] == "right"
    assert audit(name, "wrong")["message"].startswith("wrong values")
    refused = audit(name, "submission", EMULATOR_NO_SHARING="1")
    assert refused == {"message": "the device cannot share memory: MemCreate failed with 801", "done": "failed"}


def test_with_a_head_start_the_player_queues_its_calls_before_their_inputs_are_there(audit):
    answer = audit("softmax-cuda", "submission", head_start_ns=60e9)
    assert (answer["done"], answer["was_queued"]) == ("right", "True")


def test_the_first_try_to_import_the_block_leaves_no_error_for_the_kernel_to_find(audit, tmp_path):
    (tmp_path / "checks.hip").write_text(CHECKS_ITS_LAUNCH)
    assert audit("softmax-hip", tmp_path / "checks", "rows: 1; cols: 1; scale: 4; seed: 1")["done"] == "right"
