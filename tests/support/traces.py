"""Making and reading Chrome traces."""

import gzip
import json
from collections import defaultdict
from decimal import Decimal

BASE_NS = 1_790_000_000_000_000_000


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


def lies_within(inner, outer):
    return outer["ts"] <= inner["ts"] and inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]
