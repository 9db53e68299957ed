"""`kernelpad trace`: profiler output in, one Perfetto trace out."""

import gzip
import json
import os
import re
import subprocess
from decimal import Decimal

import pytest
from support import need_sample, need_tool
from traces import API_CSV, BASE_NS, KERNEL_CSV, NCU_CSV, kineto, slice_event, training_step


def test_a_kineto_trace_gets_named_tracks_arrows_and_a_kernel_list(convert):
    answer, trace = convert({"step.json.gz": gzip.compress(kineto(training_step()).encode())})

    assert re.fullmatch("[0-9A-F]{32}", answer["trace_id"])
    assert trace.document["trace_id"] == answer["trace_id"]
    assert trace.document["baseTimeNanoseconds"] == BASE_NS
    assert trace.place(trace.one("Memcpy DtoH")) == ("GPU 0 (NVIDIA H100)", "stream 7")
    assert trace.place(trace.one("aten::addmm"))[0] == "python (pid 100)"
    assert trace.arrows() == [("cudaLaunchKernel", "void gemm<128>(float*)"), ("cudaMemcpyAsync", "Memcpy DtoH")]
    assert sum(event["ph"] == "s" for event in trace.events) == 2
    [kernel] = answer["kernels"]
    assert (kernel["name"], kernel["calls"], kernel["total_ns"]) == ("void gemm<128>(float*)", 1, 25500)
    assert (kernel["grid"], kernel["registers"]) == ([8, 1, 1], 32)


def test_the_terminal_gets_tables_and_the_command_that_opens_the_trace(kernelpad, tmp_path):
    events = [*training_step(), slice_event("kernel", "\x1b[2Jwipe", 90, 1, pid=0, tid=7)]
    (tmp_path / "in.json").write_text(kineto(events))
    text = kernelpad("trace", "in.json", "-o", "my trace.json", expect=0).stdout

    assert re.search(r"gemm<128> +1 +25.5 µs", text)
    assert "kernelpad view 'my trace.json'" in text
    assert "\x1b" not in text
    assert (tmp_path / "my trace.json").read_text().startswith("{")


GROUP_KEYS = {
    "launch": {"External id", "correlation", "stream", "grid", "block"},
    "shapes": {"Input Dims", "Input type"},
    "stacks": {"Call stack", "Module Hierarchy", "Python id", "Python parent id"},
    "memory": {"bytes", "Bytes"},
    "resources": {"registers per thread"},
}


def arg_keys(trace):
    return {key for event in trace.events if event["ph"] != "M" for key in event.get("args", {})}


@pytest.mark.parametrize("groups", [*GROUP_KEYS, "shapes,memory", "all", "none"])
def test_each_metadata_group_writes_its_own_keys_and_no_empty_value(convert, groups):
    _, trace = convert({"in.json": kineto(training_step())}, "--trace-metadata", groups)

    chosen = GROUP_KEYS if groups == "all" else groups.split(",")
    assert arg_keys(trace) == {key for group in chosen for key in GROUP_KEYS.get(group, ())}
    assert len(trace.arrows()) == 2


def test_a_record_function_range_stays_above_its_operators(convert):
    events = [
        slice_event("python_function", "train.py(3): step", 0, 100),
        slice_event("python_function", "torch/autograd/profiler.py(800): __enter__", 1, 9),
        slice_event("python_function", "torch/_ops.py(1197): __call__", 2, 7),
        slice_event("user_annotation", "phase", 5, 90),
        slice_event("python_function", "model.py(9): forward", 20, 50),
        slice_event("cpu_op", "aten::mul", 30, 10),
        slice_event("python_function", "torch/autograd/profiler.py(806): __exit__", 90, 9),
    ]
    _, trace = convert({"in.json": kineto(events)})

    together = [event["name"] for event in trace.slices if event["tid"] == trace.one("phase")["tid"]]
    assert together == ["train.py(3): step", "phase", "model.py(9): forward", "aten::mul"]
    assert len(trace.slices) == len(events)


def test_an_operator_learns_its_python_callers(convert):
    _, trace = convert({"in.json": kineto(training_step())}, "--trace-metadata", "stacks")

    assert trace.one("aten::addmm")["args"] == {
        "Call stack": "train.py(3): step;nn.Module: Linear_0",
        "Module Hierarchy": "Linear_0",
        "Python parent id": 2,
    }
    assert trace.one("cudaMemcpyAsync")["args"] == {"Call stack": "train.py(3): step", "Python parent id": 1}
    assert trace.one("train.py(3): step")["args"] == {"Python id": 1}


def test_over_the_budget_the_costliest_groups_go_first(convert):
    wide = [slice_event("cpu_op", "cat", 200 + i, 1, {"Input Dims": [[1000]] * 100}) for i in range(20)]
    files = {"in.json": kineto(training_step() + wide)}

    answer, trace = convert(files, "--metadata-budget", 2000 / 2**20)
    assert answer["dropped_metadata"] == ["shapes"]
    assert arg_keys(trace) == set().union(*GROUP_KEYS.values()) - GROUP_KEYS["shapes"]
    answer, _ = convert(files, "--metadata-budget", 250 / 2**20)
    assert answer["dropped_metadata"] == ["shapes", "stacks"]


def test_parent_links_that_loop_are_cut(convert):
    links = {1: 2, 2: 1, 3: 3}
    calls = [
        slice_event("python_function", f"f{own}", own, 10 - 2 * own, {"Python id": own, "Python parent id": parent})
        for own, parent in links.items()
    ]
    _, trace = convert({"in.json": kineto(calls)})

    assert [trace.one(f"f{own}")["args"].get("Python parent id") for own in links] == [None, 1, 2]


def test_a_chain_of_calls_of_any_depth_is_written_whole(kernelpad, tmp_path):
    depth = 1_000_000 if os.environ.get("KERNELPAD_TEST_ALL") else 30_000
    with (tmp_path / "deep.json").open("w") as file:
        file.write("[")
        for i in range(depth):
            args = f'{{"Python id":{i + 1},"Python parent id":{i}}}'
            file.write(f'{{"ph":"X","cat":"python_function","ts":{i},"dur":{2 * (depth - i)},"args":{args}}},')
        file.write(f'{{"ph":"X","cat":"cpu_op","name":"leaf","ts":{depth},"dur":1}}]')
    kernelpad("trace", "deep.json", "-o", "out.json", "--trace-metadata", "stacks", expect=0)

    lines = (tmp_path / "out.json").read_text().splitlines()
    assert sum(line.startswith('{"ph":"X"') for line in lines) == depth + 1
    assert json.loads(lines[-3].rstrip(","))["args"] == {"Python id": depth, "Python parent id": depth - 1}
    assert json.loads(lines[-2])["args"]["Call stack"].count(";") == 31


def test_any_text_is_safe_as_an_id(convert):
    answer, trace = convert({"in.json": kineto([])}, "--trace-id", '"\\\n</script>é{index}{nope}')

    assert answer["trace_id"] == trace.document["trace_id"] == '"\\\n</script>é0{nope}'


def test_merged_traces_share_a_clock_but_neither_tracks_nor_arrows(convert):
    later = kineto(training_step(), baseTimeNanoseconds=BASE_NS + 1_000_001)
    answer, trace = convert({"rank0.json": kineto(training_step()), "rank1.json": later})

    first, second = trace.named("void gemm<128>(float*)")
    assert second["ts"] - first["ts"] == Decimal("1000.001")
    assert trace.place(second)[0] == "rank1: GPU 0 (NVIDIA H100)"
    assert len({event["id"] for event in trace.events if event["ph"] == "s"}) == 4
    assert answer["kernels"][0]["calls"] == 2
    assert answer["warnings"] == []


def test_a_trace_of_ours_converts_to_itself(convert, tmp_path):
    _, first = convert({"in.json": kineto(training_step())}, "--trace-id", "same")
    _, second = convert({"again.json.gz": (tmp_path / "out.json.gz").read_bytes()}, "--trace-id", "same")

    assert second.document == first.document


def test_a_recorded_arrow_survives_a_second_conversion_whatever_the_correlations(convert, tmp_path):
    launches = [slice_event("cuda_runtime", "launch", 10 * n, 2, {"correlation": n}) for n in (1, 3)]
    kernels = [slice_event("kernel", "k", 10 * n + 5, 2, {"correlation": n}, pid=0, tid=7) for n in (1, 3)]
    ends = [slice_event("cuda_runtime", "sync", 50, 9), slice_event("cuda_sync", "Stream Sync", 51, 7, pid=0, tid=7)]
    flow = [end | {"ph": phase, "cat": "ac2g", "name": "ac2g", "id": 8} for phase, end in zip("sf", ends, strict=True)]

    _, first = convert({"in.json": kineto(launches + kernels + ends + flow)})
    _, second = convert({"again.json.gz": (tmp_path / "out.json.gz").read_bytes()})

    assert first.arrows() == second.arrows() == [("launch", "k"), ("launch", "k"), ("sync", "Stream Sync")]


def test_counters_and_async_spans_pass_through(convert):
    events = [
        {"ph": "C", "name": "power", "pid": 1, "ts": 1, "args": {"watts": 300}},
        {"ph": "b", "cat": "io", "name": "load", "pid": 1, "tid": 1, "ts": 1, "id": "0xA"},
    ]
    _, trace = convert({"in.json": json.dumps(events)}, "--trace-metadata", "none")

    assert trace.one("power")["args"] == {"watts": 300}
    assert trace.one("load")["id"] == "0xA"


def test_rocprof_files_of_one_process_are_joined(convert):
    files = {"7_kernel_trace.csv": KERNEL_CSV, "7_hip_api_trace.csv": API_CSV, "8_hip_api_trace.csv": API_CSV}
    answer, trace = convert(files)

    assert trace.arrows() == [("hipLaunchKernel", "scale(float*, int)")]
    assert sum(event["ph"] == "s" for event in trace.events) == 1
    long, short = trace.named("scale(float*, int)")
    assert (long["ts"], long["dur"], long["args"]["grid"]) == (Decimal("0.9"), 4, [16, 8, 1])
    assert trace.place(short) == ("7: GPU (agent 4)", "queue 1 (overlap 1)")
    assert (answer["kernels"][0]["total_ns"], answer["kernels"][0]["shared_bytes"]) == (5000, 512)


def test_rocprof_columns_are_found_by_name(convert):
    renamed = "Guid;END_TIMESTAMP;Vgpr_Count;kernel_name;Start_Timestamp;Queue_Id\r\nx;30;8;k;10;2.0\r\n;;;;\r\n"
    answer, trace = convert({"kernels.csv": b"\xef\xbb\xbf" + renamed.encode()})

    assert [(k["name"], k["total_ns"], k["registers"]) for k in answer["kernels"]] == [("k", 20, 8)]
    assert trace.place(trace.one("k"))[1] == "queue 2"


def test_ncu_adds_its_counters_to_a_timed_kernel_without_counting_it_twice(convert):
    answer, trace = convert({"step.json": kineto(training_step()), "ncu.csv": NCU_CSV})

    [kernel] = answer["kernels"]
    assert (kernel["calls"], kernel["total_ns"], kernel["replay_ns"]) == (1, 25500, 1030500)
    assert kernel["memory_percent"] == 61.5
    assert [advice["text"] for advice in kernel["advice"]] == ["Coalesce.", "Add blocks."]
    assert trace.one("void gemm<128>(float *)")["ts"] == 0
    assert "share no clock" in answer["warnings"][-1]


@pytest.mark.parametrize("digits", ["89.856", "89,856", "89856.0"])
def test_nanoseconds_have_no_fraction_whatever_the_locale(convert, digits):
    answer, _ = convert({"ncu.csv": f"ID;Kernel Name;Metric Name;Metric Unit;Metric Value\n0.0;k;Duration;ns;{digits}"})

    assert answer["kernels"][0]["total_ns"] == 89856


def test_every_page_of_a_real_ncu_report_gives_the_same_figures(convert):
    [report] = need_tool("ncu").glob("*/extras/samples/*/addConstDouble3.ncu-rep")
    pages = (["--print-units", "base"], ["--page", "raw"], ["--print-metric-name", "name"])
    pages += (["--print-details", "all"], ["--print-metric-name", "label-name"])
    for page in pages:
        command = [need_tool("ncu/bin/ncu"), "--import", report, "--csv", *page]
        answer, _ = convert({"page.csv": subprocess.run(command, capture_output=True, check=True).stdout})

        [kernel] = answer["kernels"]
        assert kernel["total_ns"] == pytest.approx(89856, abs=10)
        assert (kernel["compute_percent"], kernel["memory_percent"]) == (30.22, 88.35)
        assert (kernel["occupancy_percent"], kernel["registers"], kernel["grid"]) == (76.44, 16, [4096, 1, 1])
        assert answer["warnings"] == []
        assert "raw" in page or kernel["advice"][0]["rule"] == "UncoalescedGlobalAccess"


@pytest.mark.parametrize(
    ("sample", "calls", "total_ns"),
    [
        ("kineto/a100_alexnet.json.gz", 79, 10_692_000),
        ("kineto/a100_triton.json", 1, 1760),
        ("kineto/mi250_train.json.gz", 14, 110_881),
        ("rocprofv3/2024_kernel_trace.csv", 7, 795_453),
        ("rocprofv3/new_kernel_trace.csv", 4, 40_960),
    ],
)
def test_real_gpu_profiles_keep_every_kernel(convert, sample, calls, total_ns):
    answer, _ = convert({"sample": need_sample(f"profiles/{sample}").read_bytes()})

    assert sum(kernel["calls"] for kernel in answer["kernels"]) == calls
    assert sum(kernel["total_ns"] for kernel in answer["kernels"]) == total_ns


BAD_INPUTS = {
    "line 2, column 14 (byte 30): invalid JSON": '{"traceEvents":[\n{"name": "a "b"}]}',
    "incomplete JSON": '{"traceEvents": [{"ph": "X", "ts": 1},',
    "extra data": '{"traceEvents": []}\n{"traceEvents": []}',
    "no array traceEvents": '{"verdict": "passed"}',
    "an event is not an object": '{"traceEvents": [1]}',
    "ts is 'soon'": '[{"ph": "X", "ts": "soon"}]',
    "ts is '1e30'": '[{"ph": "X", "ts": 1e30}]',
    "too deep": '[{"args": {"a": ' + "[" * 100_000,
    "an event is larger than": '[{"name": "' + "a" * 5_000_000 + '"}]',
    "gzip stream is cut short": gzip.compress(kineto(training_step()).encode())[:-30],
    "the file is empty": "",
    "no profiler output": "hello\n",
    "ncu --import": b"NVR\0....",
    "line 3: End_Timestamp is '5.0E+9'": API_CSV.replace("5000000700", "5.0E+9"),
    "line 2: the event ends before it starts": API_CSV.replace("5000000100", "1"),
    "line 4: a quote is never closed": API_CSV + '"HIP_RUN',
    "a spreadsheet rounds long numbers": API_CSV.replace("5000000700", "5.00001E+09"),
    "line 2, column 1 (byte 23): invalid JSON": '[{"ph": "X", "ts": 1},\n]',
    "line 2: the row has no Kernel_Name": KERNEL_CSV.replace("Kernel_Name", "Kernel"),
    "has no Duration": NCU_CSV.replace("Duration", "Cycles"),
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_input_is_named_and_the_old_output_stays(kernelpad, tmp_path, cause):
    content = BAD_INPUTS[cause]
    (tmp_path / "bad").write_bytes(content if isinstance(content, bytes) else content.encode())
    (tmp_path / "out.json").write_text("old")
    done = kernelpad("trace", "bad", "-o", "out.json", expect=2)

    assert "bad: " in done.stderr
    assert cause in done.stderr
    assert (tmp_path / "out.json").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.json"], "add -o"),
        (["in.json", "-o", "./in.json"], "both input and output"),
        (["gone.json", "-o", "out.json"], "gone.json: cannot open it"),
        (["in.json", "-o", "out.json", "--trace-metadata", "shape"], "unknown metadata group 'shape'"),
    ],
)
def test_bad_usage_is_refused(kernelpad, tmp_path, arguments, cause):
    (tmp_path / "in.json").write_text(kineto([]))

    assert cause in kernelpad("trace", *arguments, expect=2).stderr
