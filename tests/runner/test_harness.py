"""The native harness, compiled with g++ around a task that prints each call it gets."""

import itertools
import re
import signal
import time

import pytest
from native import compile_cpp, run_stage
from support import ROOT, run_program

PROBE = r"""
#include <csignal>
#include <iostream>
#include <thread>
#include <sys/resource.h>
#include <kernelpad/harness.hpp>

using namespace kernelpad::harness;
using namespace std::chrono_literals;

// The case's `kernel` says how the submission behaves.
struct Probe {
    Probe(const Case& parameters, Random& random) : kernel(parameters.text("kernel")), input(random.bits()) {
        std::cout << "generate " << input << std::endl;
        if (kernel == "bad_task") throw std::runtime_error("no such shape");
        if (kernel == "slow_task") std::this_thread::sleep_for(200ms);
    }
    void run() {
        static const std::uint64_t first_input = input;
        std::cout << "run " << input << std::endl;
        output = kernel == "wrong" ? 0 : kernel == "remembers" ? first_input : input;
        if (kernel == "sleeps") std::this_thread::sleep_for(2ms);
        if (kernel == "throws") throw std::runtime_error("one\ncheck: pass");
        if (kernel == "crashes") std::puts("last words"), std::raise(SIGSEGV);
        if (kernel == "allocates") {
            const long before = page_faults();
            std::memset(scratch = std::malloc(40 << 20), 1, 40 << 20);
            std::free(scratch);
            std::cout << "faults " << page_faults() - before << std::endl;
        }
        if (kernel == "peeks") std::cerr << !!std::getenv("POPCORN_SEED") << !!std::getenv("POPCORN_FD");
    }
    Mismatch check() const {
        std::cout << "check " << input << std::endl;
        if (kernel == "bad_reference") throw std::runtime_error("no such answer");
        return compare(std::vector{output}, std::vector{input});
    }
    static long page_faults() { rusage usage; getrusage(RUSAGE_SELF, &usage); return usage.ru_minflt; }
    void* scratch;
    std::string kernel;
    std::uint64_t input, output = 0;
};

int main(int argc, char** argv) {
    const std::size_t runs = std::getenv("RUNS") ? std::atoi(std::getenv("RUNS")) : 5;
    const StoppingRule stop{.min_runs = runs, .max_runs = runs, .time_budget = 1h};
    return evaluate<Probe>(argc, argv, {.stop = stop, .warm_up = 1ms, .flush_cache = runs < 100});
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    (folder / "probe.cpp").write_text(PROBE)
    compile_cpp(folder, "-Wall", "-Wextra", "-Wshadow", "-Werror", "-fsanitize=undefined", "probe.cpp", "-o", "probe")
    return folder / "probe"


@pytest.fixture
def probe(program, tmp_path):
    def run(mode, *kernels, seed=1, **variables):
        return run_stage(program, mode, [f"kernel: {name}; seed: {seed}" for name in kernels], tmp_path, **variables)

    return run


def calls(stage, name=None):
    found = [tuple(line.split()) for line in stage.stdout.splitlines()]
    return found if name is None else [value for call, value in found if call == name]


def test_tests_go_on_after_a_failure(probe):
    stage = probe("test", "right", "wrong", "right")

    assert stage.exit_code == 112
    assert [stage.lines[f"test.{index}.status"] for index in range(3)] == ["pass", "fail", "pass"]
    assert stage.lines["test-count"] == "3"
    assert stage.lines["test.1.spec"] == "kernel: wrong; seed: 1"
    assert stage.lines["test.1.error"].startswith(r"wrong values: 1 of 1\n[0] is 0, expected ")
    assert list(stage.lines.items())[-1] == ("check", "fail")


@pytest.mark.parametrize("mode", ["benchmark", "leaderboard"])
def test_a_benchmark_reports_every_statistic_in_nanoseconds(probe, mode):
    stage = probe(mode, "sleeps")

    assert (stage.exit_code, stage.lines["check"], stage.lines["benchmark-count"]) == (0, "pass", "1")
    runs, mean, median, std, err, best, worst = (
        float(stage.lines[f"benchmark.0.{key}"]) for key in ("runs", "mean", "median", "std", "err", "best", "worst")
    )
    assert runs == 5
    assert 2e6 <= best <= min(mean, median) <= max(mean, median) <= worst
    assert err == pytest.approx(std / 5**0.5)


def test_generating_the_input_is_not_timed(probe):
    assert float(probe("leaderboard", "slow_task").lines["benchmark.0.best"]) < 200e6


@pytest.mark.parametrize("mode", ["benchmark", "leaderboard", "profile"])
def test_a_wrong_kernel_gets_no_time(probe, mode):
    stage = probe(mode, "wrong")

    assert (stage.exit_code, stage.lines["check"], stage.lines["benchmark.0.status"]) == (112, "fail", "fail")
    assert "benchmark.0.mean" not in stage.lines


def test_each_ranked_run_has_a_fresh_input_and_a_check(probe):
    stage = probe("leaderboard", "right")

    inputs = calls(stage, "generate")
    assert len(set(inputs)) == 6
    assert calls(stage)[-15:] == [(call, value) for value in inputs[1:] for call in ("generate", "run", "check")]


def test_a_kernel_that_remembers_its_answer_is_not_ranked(probe):
    assert probe("benchmark", "remembers").lines["check"] == "pass"

    stage = probe("leaderboard", "remembers", "right")
    assert (stage.exit_code, stage.lines["check"]) == (112, "fail")
    assert "benchmark.1.spec" not in stage.lines


def test_inputs_follow_from_the_seeds_of_job_and_case(probe):
    def first_input(**seeds):
        return calls(probe("test", "right", **seeds), "generate")[0]

    assert first_input(POPCORN_SEED=7) == first_input(POPCORN_SEED=7)
    choices = [{}, {"seed": 2}, {"POPCORN_SEED": 7}, {"POPCORN_SEED": -7}, {"POPCORN_SEED": 1, "seed": 7}]
    assert len({first_input(**seeds) for seeds in choices}) == len(choices)


def test_the_kernel_finds_neither_seed_nor_pipe_in_its_environment(probe):
    assert probe("test", "peeks", POPCORN_SEED=7).stderr == "00"


def test_an_exception_fails_its_case_and_its_text_stays_text(probe):
    stage = probe("test", "throws", "right")

    assert stage.lines["test.0.error"] == r"the kernel threw an exception: one\ncheck: pass"
    assert (stage.exit_code, stage.lines["test.1.status"], stage.lines["check"]) == (112, "pass", "fail")


def test_a_crash_keeps_the_cases_before_it(probe):
    stage = probe("test", "right", "crashes")

    assert stage.exit_code == -signal.SIGSEGV
    assert list(stage.lines) == ["test-count", "test.0.spec", "test.0.status", "test.1.spec"]
    assert stage.stdout.endswith("last words\n")


def test_a_fault_of_the_task_is_not_called_a_wrong_answer(probe):
    stage = probe("test", "bad_task")

    assert stage.exit_code == 1
    assert stage.stderr == "the task's own code failed in case 'kernel: bad_task; seed: 1': no such shape\n"
    assert "check" not in stage.lines


def test_the_task_can_be_tried_without_its_kernel(probe):
    stage = probe("leaderboard", "crashes", "wrong", KERNELPAD_TASK_ONLY=1)
    assert (stage.exit_code, [call for call, _ in calls(stage)]) == (0, ["generate", "check"] * 2)

    stage = probe("test", "right", "bad_reference", KERNELPAD_TASK_ONLY=1)
    assert stage.exit_code == 1 and stage.stderr.endswith("'kernel: bad_reference; seed: 1': no such answer\n")


def test_a_kernel_that_allocates_gets_no_fresh_pages_after_its_first_runs(probe):
    first, *_, last = map(int, calls(probe("leaderboard", "allocates"), "faults"))

    assert last < 5 < first


def test_bad_usage_has_kernelbots_exit_codes(program, probe, tmp_path):
    assert probe("train", "right").exit_code == 2
    assert probe("test", "right", POPCORN_SEED="x").exit_code == 2
    assert probe("test", "right", POPCORN_FD=999).exit_code == 111
    assert probe("test").exit_code == 113
    assert "usage:" in run_program([program], cwd=tmp_path, env={}, expect=2).stderr

    stage = run_stage(program, "test", ["size: 1"], tmp_path)
    assert (stage.exit_code, stage.stderr) == (113, "case 'size: 1': kernel is missing\n")
    assert stage.stdout == ""


def read_timeline(path):
    return [(name, int(start), int(end)) for name, start, end in (x.split(",") for x in path.read_text().splitlines())]


@pytest.mark.parametrize(("variables", "runs"), [({}, 5), ({"POPCORN_NCU": 1}, 1), ({"POPCORN_NCU": 0}, 5)])
def test_a_profile_has_a_timeline_on_the_wall_clock(probe, tmp_path, variables, runs):
    before = time.time_ns()
    stage = probe("profile", "right", KERNELPAD_TIMELINE=tmp_path / "timeline", **variables)
    spans = read_timeline(tmp_path / "timeline")

    assert stage.lines["check"] == "pass"
    assert [name for name, _, _ in spans] == ["generate input", "warm-up", "check"] + ["custom_kernel"] * runs
    times = [before, *itertools.chain.from_iterable(span[1:] for span in spans), time.time_ns()]
    assert times == sorted(times)


def test_the_timeline_is_bounded_and_optional(probe, tmp_path):
    stage = probe("leaderboard", "right", RUNS=600, KERNELPAD_TIMELINE=tmp_path / "timeline")

    assert stage.lines["benchmark.0.runs"] == "600"
    assert len(read_timeline(tmp_path / "timeline")) == 1000
    assert probe("profile", "right", KERNELPAD_TIMELINE=tmp_path / "no" / "folder").exit_code == 0


def test_the_task_in_the_manual_works(tmp_path):
    for name, text in re.findall(r"```cpp\n// (\S+)\n(.*?)```", (ROOT / "docs" / "tasks.md").read_text(), re.DOTALL):
        (tmp_path / name).write_text(text)
    (tmp_path / "submission.cpp").write_text(
        "void custom_kernel(const float* x, float* y, int n) { while (n--) y[n] = x[n] * x[n]; }"
    )
    compile_cpp(tmp_path, "eval.cpp", "submission.cpp", "-o", "eval")

    assert run_stage(tmp_path / "eval", "test", ["size: 1000", "size: 0"], tmp_path).lines["check"] == "pass"
