"""Results as a runner would have stored them, for the commands that only read."""

import json


def stage(lines, *, passed=True, exit_code=0, stdout="", stderr=""):
    return {
        "start": "2026-01-20T07:59:00.274897",
        "end": "2026-01-20T07:59:02",
        "compilation": None,
        "run": {
            "success": exit_code in (0, 112),
            "passed": passed,
            "command": "./eval.out",
            "stdout": stdout,
            "stderr": stderr,
            "exit_code": exit_code,
            "duration": 1.5,
            "result": lines,
        },
        "profile": None,
    }


def benchmark_lines(means, err=1.0):
    lines = {"benchmark-count": str(len(means))}
    for index, (spec, mean) in enumerate(means.items()):
        values = {"spec": spec, "runs": 100, "mean": mean, "std": err * 10, "err": err, "best": mean, "worst": mean * 2}
        lines |= {f"benchmark.{index}.{key}": str(value) for key, value in values.items()}
    return lines | {"check": "pass"}


def kernelbot_result(runs, gpu="NVIDIA H100"):
    system = {"gpu": gpu, "device_count": 1, "cpu": "Xeon", "runtime": "CUDA", "platform": "Linux", "torch": ""}
    return {"success": True, "error": "", "system": system | {"hostname": "box"}, "runs": runs}


def timed_result(means, *, err=1.0, gpu="NVIDIA H100", task="add", **extra):
    result = kernelbot_result({"benchmark": stage(benchmark_lines(means, err))}, gpu)
    return result | {"task": {"name": task, "lang": "cu", "mode": "benchmark"}} | extra


def store(path, document):
    path.write_text(json.dumps(document))
    return path
