"""Releases of rocprof and Nsight Compute name their figures differently. Each gives them, or a warning."""

import json

import pytest
from support import need_sample
from traces import KERNEL_CSV, NCU_CSV

ROCPROF_HEADERS = {
    "rocprof": "Index,KernelName,gpu-id,queue-id,grd,wgr,lds,scr,vgpr,sgpr,BeginNs,EndNs",
    "rocprof for CDNA 2": "Index,KernelName,gpu-id,queue-id,grd,wgr,lds,scr,arch_vgpr,sgpr,BeginNs,EndNs",
    "early rocprofv2": "Dispatch_ID,Kernel_Name,GPU_ID,Queue_ID,GRD,WGR,LDS,SCR,Arch_VGPR,SGPR,"
    "Start_Timestamp,End_Timestamp",
    "rocprofv2": "Dispatch_ID,Kernel_Name,GPU_ID,Queue_ID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,"
    "Scratch_Per_Workitem,Arch_VGPR,SGPR,Start_Timestamp,End_Timestamp",
}
ROCPROF_ROWS = ["0,left,2,1,65536,256,4096,16,24,32,9001000,9051000", "1,right,3,1,200,128,0,0,8,16,9002000,9012000"]
LEFT = {"name": "left", "total_ns": 50_000, "grid": [256, 1, 1], "block": [256, 1, 1], "registers": 24}
LEFT |= {"shared_bytes": 4096, "scratch_bytes": 16}


@pytest.mark.parametrize("release", ROCPROF_HEADERS)
def test_each_older_rocprof_gives_its_gpus_and_figures(convert, release):
    answer, trace = convert({"results.csv": "\n".join([ROCPROF_HEADERS[release], "", *ROCPROF_ROWS, ""])})

    left, right = answer["kernels"]
    assert {key: left[key] for key in LEFT} == LEFT
    assert (right["grid"], trace.one("left")["args"]["scalar registers"], answer["warnings"]) == ([2, 1, 1], 32, [])
    assert [trace.place(trace.one(name)) for name in ("left", "right")] == [
        ("GPU (agent 2)", "queue 1"),
        ("GPU (agent 3)", "queue 1"),
    ]


@pytest.mark.parametrize("release", ["rocprof", "rocprof for CDNA 2"])
def test_rocprofs_json_gives_the_figures_in_its_args(convert, release):
    args = dict(zip(ROCPROF_HEADERS[release].split(","), ROCPROF_ROWS[0].split(","), strict=True))
    event = {"ph": "X", "name": "left", "pid": 8, "tid": 1, "ts": "1", "dur": "50", "args": args}

    [left] = convert({"results.json": json.dumps({"traceEvents": [{}, event]})})[0]["kernels"]

    assert {key: left[key] for key in LEFT} == LEFT


def test_rocprofv2s_tables_of_calls_and_operations_are_joined_by_process(convert):
    calls = "Domain,Function,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID\n\n"
    calls += "HIP_API_DOMAIN,hipMemcpy,,9000,9500,1\nHIP_API_DOMAIN,hipLaunchKernel,scale,9600,9700,2\n"
    operations = "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n"
    operations += "HIP_OPS_DOMAIN,CopyHostToDevice,,9100,9400,1\nHIP_OPS_DOMAIN,KernelExecution,scale,9800,9950,2\n"
    files = {"hip_api_trace_7.csv": calls, "hcc_ops_trace_7.csv": operations}

    answer, trace = convert(files | {"hip_api_trace_8.csv": calls.replace("hip", "other")})

    assert [(kernel["name"], kernel["total_ns"]) for kernel in answer["kernels"]] == [("scale", 150)]
    assert trace.arrows() == [("hipLaunchKernel", "scale"), ("hipMemcpy", "CopyHostToDevice")]
    assert trace.place(trace.one("scale")) == ("7: GPU", "kernels")


def test_rocprofv2s_json_gives_kernels_and_their_launches(convert):
    def event(category, name, pid, start):
        return {"ph": "X", "cat": category, "name": name, "pid": pid, "ts": start, "dur": "5", "args": {"cid": 4}}

    events = [event("CPU", "hipLaunchKernel", 1, "10"), event("GPU", "scale", 2, "20")]
    answer, trace = convert({"7_output.json": json.dumps({"traceEvents": events})})

    assert [(kernel["name"], kernel["total_ns"]) for kernel in answer["kernels"]] == [("scale", 5000)]
    assert trace.arrows() == [("hipLaunchKernel", "scale")]


# Each metric has its unit, its value, its label in 2019, and its name on GPUs before Volta.
OLD_NCU_METRICS = [
    ("usecond", "12.40", "Duration", "gpu__time_duration"),
    ("%", "18.25", "SM [%]", "sm__sol_pct"),
    ("%", "61.50", "Memory [%]", "gpu__compute_memory_sol_pct"),
    ("", "1,640", "Grid Size", "launch__grid_size"),
    ("", "128", "Block Size", "launch__block_size"),
    ("register/thread", "24", "Registers Per Thread", "launch__registers_per_thread"),
    ("Kbyte/block", "4.10", "Static Shared Memory Per Block", "launch__shared_mem_per_block_static"),
    ("%", "55", "Achieved Occupancy", "sm__active_warps_avg_per_active_cycle_pct"),
    ("%", "75", "Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct"),
]


def quoted_csv(rows):
    return "".join(",".join(f'"{field}"' for field in row) + "\n" for row in rows)


def old_ncu_pages():
    units, values, labels, names = zip(*OLD_NCU_METRICS, strict=True)
    header = ("ID", "Kernel Name", "Metric Name", "Metric Unit", "Metric Value")
    details = quoted_csv([header, *(("0", "k", *row) for row in zip(labels, units, values, strict=True))])
    raw = quoted_csv([("ID", "Kernel Name", *names), ("", "", *units), ("0", "k", *values)])
    return {"2019": details, "2021": details.replace("SM [%]", "Compute (SM) [%]"), "raw, before Volta": raw}


@pytest.mark.parametrize("release", old_ncu_pages())
def test_each_older_nsight_compute_gives_its_figures(convert, release):
    answer, _ = convert({"ncu.csv": old_ncu_pages()[release]})

    expected = {"total_ns": 12_400, "compute_percent": 18.25, "memory_percent": 61.5, "grid": [1640, 1, 1]}
    expected |= {"block": [128, 1, 1], "registers": 24, "shared_bytes": 4100, "occupancy_percent": 55}
    assert {key: answer["kernels"][0][key] for key in expected} == expected
    assert answer["warnings"] == []


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        (KERNEL_CSV.replace("Agent_Id", "Card").replace("VGPR_Count", "Vectors"), "device, registers per thread"),
        (KERNEL_CSV.replace("Workgroup_", "Group_"), "grid, block"),
        (old_ncu_pages()["2019"].replace("SM [%]", "Busy"), "compute throughput %"),
        (NCU_CSV, "registers per thread, shared memory, achieved occupancy %, theoretical occupancy %, compute "),
    ],
    ids=["rocprof's GPU and registers", "rocprof's sizes", "a new label of ncu", "ncu with few sections"],
)
def test_a_figure_that_is_not_found_is_named_in_a_warning(convert, text, figures):
    [warning] = convert({"in.csv": text})[0]["warnings"]

    assert warning.startswith("in.csv lacks these figures") and f"does not know: {figures}" in warning


@pytest.mark.parametrize("sample", ["rocprofv3/2024_kernel_trace.csv", "rocprofv3/new_kernel_trace.csv", "ncu/raw.csv"])
def test_a_real_file_gives_no_warning_about_its_figures(convert, sample):
    warnings = convert({"sample": need_sample(f"profiles/{sample}").read_bytes()})[0]["warnings"]

    assert not [warning for warning in warnings if "figures" in warning]
