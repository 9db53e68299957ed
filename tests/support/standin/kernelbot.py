"""The few names of kernelbot that a launcher meets. Like kernelbot's, the records refuse an unknown or missing key."""

import enum
import sys
import types
from dataclasses import make_dataclass


def record(name, required, **defaults):
    return make_dataclass(name, [*required.split(), *((key, object, value) for key, value in defaults.items())])


GitHubGPU = enum.Enum("GitHubGPU", {name: name for name in ("NVIDIA", "MI300")})
GPU = record("GPU", "name value runner")

SystemInfo = record("SystemInfo", "", gpu="", device_count=1, cpu="", runtime="", platform="", torch="", hostname="")
CompileResult = record("CompileResult", "nvcc_found nvcc_version success command stdout stderr exit_code")
RunResult = record("RunResult", "success passed command stdout stderr exit_code duration result")
ProfileResult = record("ProfileResult", "profiler trace download_url")
EvalResult = record("EvalResult", "start end compilation run profile")
FullResult = record("FullResult", "success error system runs")

Launcher = record("Launcher", "name gpus")
RunnerQueueStatus = record(
    "RunnerQueueStatus",
    "runner gpu queued_jobs",
    running_jobs=None,
    available_runners=None,
    status="available",
    error=None,
)


class KernelBotError(Exception):
    def __init__(self, message, code=400):
        super().__init__(message)
        self.http_code = code


class RunProgressReporter:
    def __init__(self):
        self.lines = []
        self.ever_shown = []

    async def push(self, text):
        self.lines += [text] if isinstance(text, str) else text
        await self.send()

    async def update(self, text):
        self.lines[-1] = text
        await self.send()

    async def send(self):
        self.ever_shown.append("\n".join(self.lines))


class DiscordReporter(RunProgressReporter):
    """One of `jobs` that share a message."""

    def __init__(self, jobs=1):
        super().__init__()
        self.interaction = object()
        self.root = types.SimpleNamespace(runs=[self] * jobs)


def install():
    """Makes each name importable from the module that has it in kernelbot, and from no other."""
    modules = {
        "libkernelbot": (),
        "libkernelbot.consts": (GPU, GitHubGPU),
        "libkernelbot.launchers": (Launcher, RunnerQueueStatus),
        "libkernelbot.report": (RunProgressReporter,),
        "libkernelbot.run_eval": (SystemInfo, CompileResult, RunResult, ProfileResult, EvalResult, FullResult),
        "libkernelbot.utils": (KernelBotError,),
    }
    for name, members in modules.items():
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update({member.__name__: member for member in members})
