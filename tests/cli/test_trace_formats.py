"""The other files that people bring: each is read, or named with the command that makes one which is."""

import gzip
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from support import NOWHERE, need_tool
from traces import API_CSV, KERNEL_CSV

# rocpd's views, as tables with the columns that matter. Two processes were merged, and both count from 1.
ROCPD = """
CREATE TABLE rocpd_kernel_dispatch (id);
INSERT INTO rocpd_kernel_dispatch VALUES (1), (2);
CREATE TABLE kernels (guid, name, agent_abs_index, queue_id, stream_id, start, "end", grid_x, grid_y, grid_z,
    workgroup_x, workgroup_y, workgroup_z, lds_size, vgpr_count, stack_id, corr_id);
INSERT INTO kernels VALUES
    ('a', 'scale(float*, int)', 4, 1, 0, 5000000900, 5000004900, 1024, 8, 1, 64, 1, 1, 512, 24, 2, 0),
    ('b', 'other', 5, 1, 0, 5000001000, 5000002000, 64, 1, 1, 64, 1, 1, 0, 8, 2, 0);
CREATE TABLE memory_copies (guid, name, start, "end", size, src_agent_abs_index, dst_agent_abs_index, stack_id);
INSERT INTO memory_copies VALUES ('a', 'MEMORY_COPY_HOST_TO_DEVICE', 5000000150, 5000000190, 4096, 0, 4, 1);
CREATE TABLE regions (guid, category, name, pid, tid, start, "end", stack_id, extdata);
INSERT INTO regions VALUES ('a', 'HIP_RUNTIME_API_EXT', 'hipMemcpy', 7, 7, 5000000100, 5000000195, 1, '{}'),
    ('a', 'HIP_RUNTIME_API_EXT', 'hipLaunchKernel', 7, 7, 5000000200, 5000000700, 2, '{}'),
    ('b', 'HIP_RUNTIME_API_EXT', 'hipModuleLaunchKernel', 8, 8, 5000000200, 5000000700, 2, NULL),
    ('a', 'MARKER_CORE_RANGE_API', 'roctxThreadRangeA', 7, 7, 5000000000, 5000005000, 3, '{"message": "step"}');
"""

NSYS_TABLES = """
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1790000000000000000);
"""
THREAD = (1 << 48) + (7 << 24) + 9
ON_STREAM = {"deviceId": 0, "contextId": 1, "streamId": 13, "globalPid": THREAD - 9}
NSYS_ROWS = {
    "CUPTI_ACTIVITY_KIND_KERNEL": {
        **{"start": 3000, "end": 8000, "correlationId": 1, "demangledName": 901, "shortName": 901, **ON_STREAM},
        **{"gridX": 8, "gridY": 2, "gridZ": 1, "blockX": 128, "blockY": 1, "blockZ": 1, "registersPerThread": 32},
        **{"staticSharedMemory": 16, "dynamicSharedMemory": 1024},
        **{"localMemoryPerThread": 0, "localMemoryTotal": 0, "gridId": 1},
    },
    "CUPTI_ACTIVITY_KIND_MEMCPY": {"start": 8000, "end": 9000, "bytes": 4096, "copyKind": 2, **ON_STREAM},
    "CUPTI_ACTIVITY_KIND_MEMSET": {"start": 9000, "end": 9500, "bytes": 64, "value": 0, **ON_STREAM},
    "CUPTI_ACTIVITY_KIND_RUNTIME": {
        **{"start": 1000, "end": 2000, "correlationId": 1, "nameId": 902, "globalTid": THREAD},
        **{"eventClass": 0, "returnValue": 0},
    },
    "NVTX_EVENTS": {"start": -500, "end": 9900, "eventType": 59, "text": None, "textId": 903, "globalTid": THREAD},
}


def database(path, script, rows=None):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(script)
        for table, row in (rows or {}).items():
            names = ", ".join(f'"{name}"' for name in row)
            connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({names})")
            connection.execute(f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
    return path.read_bytes()


def test_a_rocpd_database_gives_kernels_copies_calls_and_ranges(convert, tmp_path):
    answer, trace = convert({"7_results.db": database(tmp_path / "made", ROCPD)})

    kernel = answer["kernels"][0]
    assert (kernel["name"], kernel["total_ns"], kernel["grid"]) == ("scale(float*, int)", 4000, [16, 8, 1])
    assert (kernel["registers"], kernel["shared_bytes"], answer["warnings"]) == (24, 512, [])
    assert trace.arrows() == [
        ("hipLaunchKernel", "scale(float*, int)"),
        ("hipMemcpy", "Memcpy host to device"),
        ("hipModuleLaunchKernel", "other"),
    ]
    assert trace.place(trace.one("Memcpy host to device")) == ("GPU (agent 4)", "copies")
    assert trace.one("step")["cat"] == "user_annotation"


def test_rocpds_marks_and_allocations_are_read(convert, tmp_path):
    script = """
    CREATE TABLE samples (guid, category, name, pid, tid, timestamp, stack_id, extdata);
    CREATE VIEW rocpd_sample AS SELECT * FROM samples;
    INSERT INTO samples VALUES
        ('a', 'MARKER_CORE_RANGE_API', 'MARKER_CORE_RANGE_API', 7, 40, 5000001000, 4, '{"message": "warm-up over"}'),
        ('a', 'device_power', 'watts', 7, 40, 5000001000, 0, '{}');
    CREATE TABLE memory_allocations (guid, type, level, agent_abs_index, start, "end");
    INSERT INTO memory_allocations VALUES ('a', 'ALLOC', 'SCRATCH', 4, 5000000800, 5000000850);
    """
    answer, trace = convert({"in.db": database(tmp_path / "made", ROCPD + script)})

    mark = trace.one("warm-up over")
    assert (mark["ph"], mark["ts"], trace.place(mark)) == ("i", 1, ("Host (pid 7)", "thread 40"))
    assert trace.place(trace.one("SCRATCH_ALLOC")) == ("GPU (agent 4)", "operations")
    assert answer["warnings"] == ["in.db is incomplete: 1 of the 2 rows of rocpd_sample could not be used"]


OTHER_ROCPD_SCHEMAS = {
    "registers with the symbol": """
        ALTER TABLE kernels RENAME vgpr_count TO kernel_id;
        CREATE TABLE rocpd_info_kernel_symbol (id, guid, arch_vgpr_count);
        INSERT INTO rocpd_info_kernel_symbol VALUES (24, 'b', 99), (24, 'a', 24);""",
    "longer names": """
        ALTER TABLE kernels RENAME vgpr_count TO arch_vgpr_count;
        ALTER TABLE kernels RENAME lds_size TO lds_block_size;
        ALTER TABLE kernels RENAME agent_abs_index TO agent_absolute_index;
        ALTER TABLE memory_copies RENAME dst_agent_abs_index TO dst_agent_absolute_index;""",
}


@pytest.mark.parametrize("schema", OTHER_ROCPD_SCHEMAS)
def test_each_schema_of_rocpd_gives_the_same_figures(convert, tmp_path, schema):
    answer, trace = convert({"in.db": database(tmp_path / "made", ROCPD + OTHER_ROCPD_SCHEMAS[schema])})

    kernel = answer["kernels"][0]
    assert (kernel["registers"], kernel["shared_bytes"], answer["warnings"]) == (24, 512, [])
    assert {trace.place(trace.one(name))[0] for name in (kernel["name"], "Memcpy host to device")} == {"GPU (agent 4)"}


def test_rows_that_rocpds_views_lose_are_counted(convert, tmp_path):
    answer, _ = convert({"in.db": database(tmp_path / "made", ROCPD + "DELETE FROM kernels WHERE guid = 'b'")})

    assert answer["warnings"] == ["in.db is incomplete: 1 of the 2 rows of rocpd_kernel_dispatch could not be used"]


def test_in_a_folder_a_database_counts_unless_there_is_csv_beside_it(kernelpad, tmp_path):
    def calls():
        answer = json.loads(kernelpad("trace", "out", "-o", "out.json", "--json", expect=0).stdout)
        return {kernel["name"]: kernel["calls"] for kernel in answer["kernels"]}

    (tmp_path / "out" / "host").mkdir(parents=True)
    database(tmp_path / "out" / "host" / "7_results.db", ROCPD)
    assert calls() == {"scale(float*, int)": 1, "other": 1}
    (tmp_path / "out" / "host" / "7_kernel_trace.csv").write_text(KERNEL_CSV)
    (tmp_path / "out" / "host" / "7_kernel_trace.csv.gz").write_bytes(gzip.compress(KERNEL_CSV.encode()))
    assert calls() == {"scale(float*, int)": 2}
    (tmp_path / "out" / "other").mkdir()
    database(tmp_path / "out" / "other" / "8_results.db", ROCPD)
    assert calls() == {"scale(float*, int)": 3, "other": 1}


@pytest.mark.parametrize("tables", ["made up", "from the real nsys"])
def test_an_nsight_systems_export_is_read(kernelpad, convert, tmp_path, tables):
    script = "INSERT INTO StringIds VALUES (901, 'gemm(float *)'), (902, 'cudaLaunchKernel_v7000'), (903, 'step');"
    if tables == "made up":
        script = NSYS_TABLES + script
    else:
        [nsys] = need_tool("ncu").glob("*/host/target-linux-x64/nsys")
        for words in ("profile --sample=none --cpuctxsw=none -o r true", "export -t sqlite --lazy=false r.nsys-rep"):
            subprocess.run([nsys, *words.split()], cwd=tmp_path, capture_output=True, check=True)
        assert "nsys export --type sqlite" in kernelpad("trace", "r.nsys-rep", "-o", "out.json", expect=2).stderr
        assert "nsys profile --trace=cuda" in kernelpad("trace", "r.sqlite", "-o", "out.json", expect=2).stderr

    answer, trace = convert({"in.sqlite": database(tmp_path / "r.sqlite", script, NSYS_ROWS)})

    [kernel] = answer["kernels"]
    assert (kernel["total_ns"], kernel["grid"], kernel["shared_bytes"]) == (5000, [8, 2, 1], 1040)
    assert trace.arrows() == [("cudaLaunchKernel_v7000", "gemm(float *)")]
    assert trace.place(trace.one("step")) == ("CUDA calls (pid 7)", "thread 9")
    assert {trace.place(trace.one(name)) for name in ("Memcpy DtoH", "Memset")} == {("GPU 0 (pid 7)", "stream 13")}
    assert answer["warnings"] == []


def test_nvtx_marks_and_open_ranges_are_read_from_nsight_systems(convert, tmp_path):
    script = f"""
    CREATE TABLE NVTX_EVENTS (start, "end", eventType, text, globalTid);
    INSERT INTO NVTX_EVENTS VALUES (1000, NULL, 59, 'open', {THREAD}), (4000, NULL, 34, 'mark', {THREAD}),
        (0, NULL, 39, 'name of a thread', {THREAD});
    """
    _, trace = convert({"in.sqlite": database(tmp_path / "made", NSYS_TABLES + script)})

    assert (trace.one("open")["dur"], trace.one("mark")["ph"], trace.named("name of a thread")) == (3, "i", [])


def test_kernels_that_nsight_systems_hid_in_a_graph_are_mentioned(convert, tmp_path):
    rows = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE": {"start": 1}, "NVTX_EVENTS": NSYS_ROWS["NVTX_EVENTS"]}

    answer, _ = convert({"in.sqlite": database(tmp_path / "made", NSYS_TABLES, rows)})

    assert "--cuda-graph-trace=node" in answer["warnings"][0]


def test_the_json_and_csv_of_the_old_rocprof_give_exact_times(convert):
    def event(name, pid, begin, end):
        times = {"ts": str(begin // 1000 - 9), "dur": str((end - begin) // 1000)}
        return {
            "ph": "X",
            "name": name,
            "pid": pid,
            "tid": 1,
            **times,
            "args": {"BeginNs": f"{begin}", "EndNs": f"{end}"},
        }

    labels = {1: "COPY", 2: "CPU HIP API", 6: "GPU0"}
    events = [{"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}} for pid, name in labels.items()]
    events += [event("hipLaunchKernel", 2, 9100, 9900), event("scale", 6, 10_250, 12_999), event("Copy", 1, 9000, 9050)]
    table = 'Index,KernelName,gpu-id,queue-id,BeginNs,EndNs\n0,"scale",0,1,10250,12999\n'

    answer, trace = convert({"results.json": json.dumps({"traceEvents": [{}, *events]})})

    assert [(kernel["name"], kernel["total_ns"]) for kernel in answer["kernels"]] == [("scale", 2749)]
    assert [trace.one(name)["cat"] for name in ("hipLaunchKernel", "Copy")] == ["cuda_runtime", "gpu_memcpy"]
    assert trace.place(trace.one("scale")) == ("GPU0", "queue 1")
    assert convert({"results.csv": table})[0]["kernels"] == answer["kernels"]


COUNTERS = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n1,k,SQ_WAVES,4,10,20\n"
ROCPROF_JSON = '{\n "rocprofiler-sdk-tool": [{"buffer_records": {"kernel_dispatch": []}}]}'
UNREAD = {
    "rocprofv3's own JSON": (ROCPROF_JSON, "rocprofv3 --kernel-trace"),
    "table of counters": (COUNTERS, "rocprofv3 --kernel-trace"),
    "without times": ('"Name","Calls","TotalDurationNs"\n"k",1,5\n', "rocprofv3 --kernel-trace"),
    "without rows": (API_CSV.partition("\n")[0] + "\n", "ran a kernel"),
    "ROCTX calls": ('Domain,ROCTX_ID,Message,Timestamp\n\nROCTX_DOMAIN,0,"step",5\n', "rocprofv3 --kernel-trace"),
    "summary": ('"Process ID","Kernel Name","Invocations","Metric Name"\n"7","k","2","Duration"\n', "ncu --import"),
    "source page": ('"Kernel Name","k()",\n"Address","Source","# Samples"\n"0x10","MOV R1","4"\n', "ncu --import"),
    "text for people": ("  k (1, 1, 1)\n    Section: Source\n    Metric Name\n    An address\n", "ncu --import"),
    "Nsight Systems report": ("NVIDIA Tegra Profiler Report 1.\n", "nsys export"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_file_that_is_not_read_is_named_with_its_cure(kernelpad, tmp_path, name):
    (tmp_path / "in").write_text(UNREAD[name][0])

    answer = json.loads(kernelpad("trace", "in", "-o", "out.json", "--json", expect=2).stdout)

    assert name in answer["error"] and UNREAD[name][1] in answer["hint"]
    assert not (tmp_path / "out.json").exists()


@pytest.mark.parametrize("view", ["sass", "cuda", "cuda,sass"])
def test_each_source_page_of_the_real_ncu_is_named(kernelpad, tmp_path, view):
    [report] = need_tool("ncu").glob("*/extras/samples/*/addConstDouble3.ncu-rep")
    command = [need_tool("ncu/bin/ncu"), "--import", report, "--csv", "--page", "source", "--print-source", view]
    (tmp_path / "page.csv").write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)

    assert "source page" in kernelpad("trace", "page.csv", "-o", "out.json", expect=2).stderr


def test_a_table_without_a_timeline_is_skipped_beside_one_that_has(convert):
    answer, _ = convert({"7_counter_collection.csv": COUNTERS, "7_kernel_trace.csv": KERNEL_CSV})

    assert [kernel["calls"] for kernel in answer["kernels"]] == [2]
    assert answer["warnings"][0].startswith("skipped 7_counter_collection.csv: it is rocprofv3's table of counters")


@pytest.mark.parametrize(
    ("script", "spoil", "cause"),
    [
        ("CREATE TABLE other (a)", bytes, "neither rocprofv3's rocpd nor"),
        ("CREATE TABLE rocpd_kernel_dispatch (id)", bytes, "rocpd convert"),
        ("CREATE TABLE kernels (start)", bytes, "without kernels"),
        (ROCPD + "UPDATE kernels SET start = 'x'", bytes, "row 1 of kernels: Start_Timestamp is 'x'"),
        (ROCPD, lambda whole: whole[:5000], "cannot read the database"),
        (ROCPD, gzip.compress, "gunzip"),
    ],
)
def test_a_database_that_cannot_be_read_says_why(kernelpad, tmp_path, script, spoil, cause):
    (tmp_path / "in.db").write_bytes(spoil(database(tmp_path / "made", script)))

    assert cause in kernelpad("trace", "in.db", "-o", "out.json", expect=2).stderr


def test_view_refuses_what_perfetto_would_show_empty(kernelpad, tmp_path):
    database(tmp_path / "in.db", ROCPD)
    (tmp_path / "in.json").write_text(ROCPROF_JSON)

    for name, cure in {"in.db": "kernelpad trace", "in.json": "rocprofv3 --kernel-trace"}.items():
        assert cure in kernelpad("view", name, "--no-browser", "--perfetto-ui", NOWHERE, expect=2, timeout=60).stderr
