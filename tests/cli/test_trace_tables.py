"""The tables of a profile lead with the submission's kernels and what limits them, and set the harness's work apart."""

import json

import pytest
from traces import kineto, rows_of, slice_event


def launched(name, at, runs_at, took, tid=100, **args):
    """A launch on the host, and its kernel. Times are in microseconds."""
    return [
        slice_event("cuda_runtime", "cudaLaunchKernel", at, 1, {"correlation": at}, tid=tid),
        slice_event("kernel", name, runs_at, took, {"correlation": at, **args}, pid=0, tid=7),
    ]


def named_range(name, start, end):
    return slice_event("user_annotation", name, start, end - start)


@pytest.fixture
def tables(kernelpad, tmp_path):
    """Returns the text, and the name, the calls and the flag `harness` of each kernel."""

    def convert(events):
        (tmp_path / "in.json").write_text(kineto(events))
        text = kernelpad("trace", "in.json", "-o", "out.json", expect=0).stdout
        kernels = json.loads(kernelpad("trace", "in.json", "-o", "out.json", "--json", expect=0).stdout)["kernels"]
        return text, [(kernel["name"], kernel["calls"], kernel.get("harness", False)) for kernel in kernels]

    return convert


def test_a_kernel_belongs_to_whoever_launched_it_however_late_it_runs(tables):
    events = [named_range("submission call", 20, 30)]
    events += launched("clone", at=10, runs_at=21, took=77)
    events += launched("mine", at=22, runs_at=100, took=20)
    # Autograd launches from a thread of its own.
    events += launched("clone", at=25, runs_at=120, took=3, tid=101)
    text, kernels = tables(events)

    assert kernels == [("mine", 1, False), ("clone", 1, False), ("clone", 1, True)]
    own, harness = text.split("The rest is the harness's own work")
    assert own.startswith("Kernel ") and rows_of(own)["mine"] == ["1", "20.0 µs", "20.0 µs", "87.0%"]
    assert rows_of(own)["custom_kernel"] == ["1", "10.0 µs", "10.0 µs"]
    assert rows_of(harness)["clone"][:2] == ["1", "77.0 µs"]


def test_a_warm_up_call_and_a_clone_inside_the_harnesss_range_are_the_harnesss(tables):
    events = [named_range("submission call", 1, 5), named_range("custom_kernel", 10, 90)]
    events += [named_range("submission call", 20, 30), *launched("mine", at=2, runs_at=3, took=1)]
    events += launched("clone", at=11, runs_at=12, took=5) + launched("mine", at=21, runs_at=40, took=2)

    assert tables(events)[1] == [("mine", 1, False), ("clone", 1, True), ("mine", 1, True)]


def test_a_range_that_the_submission_opens_itself_hides_nothing(tables):
    events = [named_range("submission call", 10, 50), named_range("custom_kernel", 20, 30)]
    events += launched("first", at=11, runs_at=60, took=2) + launched("second", at=21, runs_at=70, took=1)

    assert tables(events)[1] == [("first", 1, False), ("second", 1, False)]


def test_kernels_without_their_launches_go_by_the_harnesss_range(tables):
    events = [named_range("custom_kernel", 20, 30)]
    events += [slice_event("kernel", name, at, 2, pid=0, tid=7) for name, at in (("flush", 5), ("check", 40))]
    text, kernels = tables(events)

    assert kernels == [("check", 1, True), ("flush", 1, True)]
    assert text.startswith("The submission launched no kernel.\n")


@pytest.mark.parametrize(
    ("memory", "compute", "blocks", "words"),
    [
        (88.4, 10, 9, "limited by memory, at 88.4% of the peak; "),
        (30, 91, 0.4, "limited by compute, at 91% of the peak; "),
        (70, 75, 9, "limited by memory and compute, at 75% of the peak; "),
        (30, 20, 9, "limited by latency, as neither memory nor compute passes 30% of its peak; "),
        (None, None, 0.25, "limited by too few blocks, which fill 25% of the multiprocessors; "),
        (None, None, 9, ""),
    ],
)
def test_a_limit_is_named_only_where_the_figures_show_it(tables, memory, compute, blocks, words):
    args = {"grid": [4, 2, 1], "block": [128, 1, 1], "registers per thread": 40, "blocks per SM": blocks}
    args |= {"memory throughput %": memory, "compute throughput %": compute} if memory else {}
    text, _ = tables(launched("k", at=1, runs_at=2, took=1, **args))

    assert f"- k: {words}8 blocks of 128 threads, 40 registers" in " ".join(text.split())


def test_a_host_call_has_its_own_time_beside_that_with_its_callees(tables):
    times = [("linear", 0, 100), ("addmm", 10, 60), ("copy", 20, 5), ("addmm", 75, 20), ("relu", 100, 7)]
    rows = rows_of(tables([slice_event("cpu_op", name, 1 + at, took) for name, at, took in times])[0])

    assert [rows[name][-1] for name in ("linear", "addmm", "copy", "relu")] == [
        "20.0 µs",
        "75.0 µs",
        "5.00 µs",
        "7.00 µs",
    ]
