"""Making and reading Chrome traces."""

import gzip
import json
import re
from collections import defaultdict
from decimal import Decimal

BASE_NS = 1_790_000_000_000_000_000

KERNEL_CSV = """\
"Kind","Agent_Id","Queue_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size",\
"VGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH","Agent 4",1,"scale(float*, int)",2,5000000900,5000004900,512,24,64,1,1,1024,8,1
"KERNEL_DISPATCH","Agent 4",1,"scale(float*, int)",3,5000002000,5000003000,512,24,64,1,1,64,1,1
"""
API_CSV = """\
"Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"HIP_RUNTIME_API","hipMalloc",7,7,1,5000000000,5000000100
"HIP_RUNTIME_API","hipLaunchKernel",7,7,2,5000000200,5000000700
"""
NCU_CSV = """\
[INFO] what the "program printed
==PROF== Connected to process 7
"ID","Process ID","Kernel Name","Block Size","Grid Size","Device","Section Name","Metric Name","Metric Unit",\
"Metric Value","Rule Name","Rule Type","Rule Description","Estimated Speedup Type","Estimated Speedup"
"0","7","void gemm<128>(float *)","(128, 1, 1)","(8, 1, 1)","0","Speed Of Light","Duration","usecond","1,030.5",
"0","7","void gemm<128>(float *)","(128, 1, 1)","(8, 1, 1)","0","Speed Of Light","Memory Throughput","%","61.5",
"0","7","void gemm<128>(float *)","(128, 1, 1)","(8, 1, 1)","0","Memory","Memory Throughput","Gbyte/s","900",
"0","7","void gemm<128>(float *)","(128, 1, 1)","(8, 1, 1)","0","Tail","","","","Small","OPT","Add blocks.","local","5"
"0","7","void gemm<128>(float *)","(128, 1, 1)","(8, 1, 1)","0","Use","","","","Big","OPT","Coalesce.","global","40"
"""


def slice_event(category, name, start, duration, args=None, pid=100, tid=100):
    event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": duration}
    return {**event, "args": args or {}}


def training_step():
    """A Python call, a module, an operator, its launch and its kernel; a copy; an allocation."""
    shapes = {"External id": 1, "Input Dims": [[4, 16], []], "Input type": ["float", ""], "Concrete Inputs": ["", ""]}
    kernel = {"correlation": 9, "stream": 7, "grid": [8, 1, 1], "block": [128, 1, 1], "registers per thread": 32}
    return [
        slice_event("kernel", "void gemm<128>(float*)", 40, 25.5, kernel, pid=0, tid=7),
        slice_event("gpu_memcpy", "Memcpy DtoH", 75, 2, {"correlation": 10, "bytes": 4096}, pid=0, tid=7),
        slice_event("cuda_runtime", "cudaLaunchKernel", 20, 5, {"correlation": 9}),
        slice_event("cuda_driver", "cuLaunchKernel", 21, 3, {"correlation": 9}),
        slice_event("cuda_runtime", "cudaMemcpyAsync", 70, 9, {"correlation": 10}),
        slice_event("cuda_runtime", "cudaMalloc", 82, 1, {"correlation": 11}),
        slice_event("cpu_op", "aten::addmm", 10, 30, shapes),
        slice_event("python_function", "nn.Module: Linear_0", 10, 50, {"Python id": 2, "Python parent id": 1}),
        slice_event("python_function", "train.py(3): step", 0, 100, {"Python id": 1, "Python parent id": None}),
        {"ph": "i", "s": "t", "name": "[memory]", "pid": 100, "tid": 100, "ts": 12, "args": {"Bytes": 128}},
        {"ph": "M", "name": "process_name", "pid": 100, "tid": 0, "args": {"name": "python"}},
    ]


def kineto(events, **members):
    devices = [{"id": 0, "name": "NVIDIA H100"}]
    whole = {"trace_id": "TORCH", "deviceProperties": devices, "traceEvents": events, "baseTimeNanoseconds": BASE_NS}
    return json.dumps({**whole, **members}, indent=1)


class Trace:
    """A trace that kernelpad wrote. Loading it checks what must hold of every such trace."""

    def __init__(self, data):
        text = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        self.document = json.loads(text.decode(), parse_float=Decimal)
        self.events = self.document["traceEvents"]
        self.slices = [event for event in self.events if event["ph"] == "X"]
        self.processes = {e["pid"]: e["args"]["name"] for e in self.events if e["name"] == "process_name"}
        self.threads = {e["tid"]: e["args"]["name"] for e in self.events if e["name"] == "thread_name"}
        assert all(self.processes[e["pid"]] and e["tid"] in self.threads for e in self.events)
        self.check_nesting()

    def check_nesting(self):
        ends = defaultdict(list)
        for event in sorted(self.slices, key=lambda event: event["ts"]):
            enclosing = ends[event["pid"], event["tid"]]
            while enclosing and enclosing[-1] <= event["ts"]:
                enclosing.pop()
            assert not enclosing or event["ts"] + event["dur"] <= enclosing[-1], event
            enclosing.append(event["ts"] + event["dur"])

    def named(self, name):
        return [event for event in self.events if event["name"] == name]

    def one(self, name):
        [event] = self.named(name)
        return event

    def place(self, event):
        return self.processes[event["pid"]], self.threads[event["tid"]]

    def arrows(self):
        """The names of the slices at both ends of each flow."""
        starting = {(event["tid"], event["ts"]): event["name"] for event in self.slices}
        sources = {e["id"]: starting[e["tid"], e["ts"]] for e in self.events if e["ph"] == "s"}
        return sorted((sources[e["id"]], starting[e["tid"], e["ts"]]) for e in self.events if e["ph"] == "f")


def rows_of(tables):
    """The cells of each printed row, by its first."""
    rows = [re.split(r" {2,}", line) for line in tables.splitlines()]
    return {row[0]: row[1:] for row in rows}


def lies_within(inner, outer):
    return outer["ts"] <= inner["ts"] and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]
