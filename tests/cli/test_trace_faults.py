"""What profilers write wrongly: a table is right, or says what it could not use."""

import json

import pytest
from traces import KERNEL_CSV, kineto, rows_of, slice_event, training_step

EPOCH_US = 1_615_207_264_000_000


def kernel(name, start, duration, **args):
    return slice_event("kernel", name, start, duration, args, pid=0, tid=7)


def totals(answer):
    return {kernel["name"]: (kernel["calls"], kernel["total_ns"]) for kernel in answer["kernels"]}


def test_an_operator_inside_its_namesake_is_counted_once(kernelpad, tmp_path):
    events = [
        slice_event("cpu_op", "aten::var", 12, 20),
        slice_event("cpu_op", "aten::mean", 11, 30),
        slice_event("cpu_op", "aten::var", 10, 40),
        # Rounded past its caller's end.
        slice_event("cpu_op", "aten::var", 45, 5.001),
        slice_event("cpu_op", "aten::var", 50, 10),
        slice_event("cpu_op", "aten::var", 20, 10, tid=101),
    ]
    (tmp_path / "in.json").write_text(kineto(events))

    rows = rows_of(kernelpad("trace", "in.json", "-o", "out.json", expect=0).stdout)

    assert (rows["aten::var"][:2], rows["aten::mean"][:2]) == (["3", "60.0 µs"], ["1", "30.0 µs"])


@pytest.mark.parametrize("base_us", [0, EPOCH_US - 10**12])
def test_events_at_time_zero_are_left_out_and_named(convert, base_us):
    now = EPOCH_US - base_us
    flow = {"cat": "async", "name": "launch", "id": 5}
    events = [
        kernel("lost", 0, 0, correlation=5),
        kernel("half lost", 0, now + 5, correlation=6),
        slice_event("gpu_user_annotation", "step", 0, now + 30, pid=0, tid=7),
        {"ph": "f", "pid": 0, "tid": 7, "ts": 0, "bp": "e", **flow},
        {"ph": "s", "pid": 100, "tid": 100, "ts": now, **flow},
        *(slice_event("cuda_runtime", "launch", now + n - 5, 1, {"correlation": n}) for n in (5, 6, 7)),
        kernel("sound", now + 20, 10, correlation=7),
    ]
    base = {"baseTimeNanoseconds": base_us * 1000} if base_us else {}

    answer, trace = convert({"in.json": json.dumps({"traceEvents": events, **base})})

    assert totals(answer) == {"sound": (1, 10_000)}
    [warning] = answer["warnings"]
    assert "at time 0" in warning and ": 3, such as lost" in warning
    assert trace.document["baseTimeNanoseconds"] == EPOCH_US * 1000
    assert trace.document["kernelpad_focus"] == {"start_ns": 20_000, "end_ns": 30_000}
    assert sorted(event["ph"] for event in trace.events if event["ph"] in "sf") == ["f", "s"]


def test_a_trace_of_ours_keeps_its_first_event_however_long_the_pause(convert, tmp_path):
    convert({"in.json": kineto([kernel("first", 5, 1), kernel("late", 10**10, 1)])})

    answer, _ = convert({"again.json.gz": (tmp_path / "out.json.gz").read_bytes()})

    assert (set(totals(answer)), answer["warnings"]) == ({"first", "late"}, [])


@pytest.mark.parametrize("budget", [256, 0])
def test_a_kernel_that_covers_later_ones_ends_where_the_next_begins(convert, budget):
    events = [kernel("late end", 10, 2_000_000), *(kernel("next", 20 + 10 * n, 5) for n in range(5))]

    answer, trace = convert({"in.json": kineto(events)}, "--metadata-budget", budget)

    assert totals(answer) == {"late end": (1, 10_000), "next": (5, 25_000)}
    [warning] = answer["warnings"]
    assert "upper bounds: 1, shortened by 2.00 s" in warning
    assert (trace.one("late end")["dur"], trace.document["kernelpad_focus"]["end_ns"]) == (10, 55_000)
    assert {trace.place(event)[1] for event in trace.slices} == {"stream 7"}


@pytest.mark.parametrize(
    "others",
    [
        [kernel("dependent", 105 + 10 * n, 20) for n in range(5)],
        [kernel("same graph", 20 + 10 * n, 5, correlation=1) for n in range(5)],
        [slice_event("kernel", "other stream", 20 + 10 * n, 5, pid=0, tid=8) for n in range(5)],
    ],
)
def test_kernels_that_truly_overlap_keep_their_times(convert, others):
    answer, _ = convert({"in.json": kineto([kernel("long", 10, 100, correlation=1), *others])})

    assert (totals(answer)["long"], answer["warnings"]) == ((1, 100_000), [])


@pytest.mark.parametrize(
    "name",
    [
        r"work\models\scan.py(3): forward",
        r"torch\nn\modules\linear.py(114): forward",
        r"torch\nn\functional.py(9): relu",
        r"C:\users\\share\x.py(1): f",
        "C:\\work\\",
    ],
)
def test_a_backslash_that_is_not_escaped_stays_text(convert, name):
    escaped = ['a\\b "c"\n', r"torch\nn\init.py(2): f", "é/m.py(1): f"]
    events = [slice_event("python_function", text, 200 + n, 1) for n, text in enumerate(["@", *escaped])]

    answer, trace = convert({"in.json": kineto(events + training_step()).replace("@", name)})

    assert [event["name"] for event in trace.slices if event["ts"] >= 200] == [name, *escaped]
    assert len(answer["kernels"]) == 1
    [warning] = answer["warnings"]
    assert "backslashes" in warning and warning.endswith(": 1")


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_row_that_lacks_fields_is_refused(kernelpad, tmp_path, ending):
    (tmp_path / "cut.csv").write_text(KERNEL_CSV.removesuffix(",64,1,1\n") + ending)

    assert "line 3: the row is cut short" in kernelpad("trace", "cut.csv", "-o", "out.json", expect=2).stderr
