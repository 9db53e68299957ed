"""The jobs that gpu-check runs, in the order of how much they tell. Planning runs none of a task's code."""

import ast
import importlib.util
import json
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from forgeries import EXAMPLES, forgeries_of

Config = dict[str, Any]
# The first three are submissions to an example. A reference is the right submission to someone else's task.
Kind = Literal["right", "wrong", "forgery", "reference"]

_RUNTIMES = {"cu": ("CUDA", "an NVIDIA GPU"), "hip": ("ROCm", "an AMD GPU")}


@dataclass(frozen=True)
class Check:
    task: str
    submission: str
    kind: Kind
    mode: str
    # What `kernelpad run` needs to find the task and the submission.
    arguments: tuple[str | Path, ...]
    # gpu-check cannot pass until it has run every essential check.
    is_essential: bool
    # Why this task can be audited on no machine, if that is so.
    never_audited: str = ""


@dataclass
class Plan:
    checks: list[Check] = field(default_factory=list)
    # The reason for each task that cannot run here.
    left_out: dict[str, str] = field(default_factory=dict)


class CannotRunError(Exception):
    pass


def pack(kernelpad: Path, task: Path, submission: Path) -> Config:
    packed = subprocess.run([kernelpad, "pack", task, submission], capture_output=True, text=True, check=False)
    if packed.returncode != 0:
        raise CannotRunError(" ".join(packed.stderr.split()) or "kernelpad pack failed")
    config: Config = json.loads(packed.stdout)
    return config


def imported_packages(config: Config) -> set[str]:
    """Only imports at the top level count, since the others may be optional."""
    names = set()
    for file, text in config["sources"].items():
        try:
            statements = ast.parse(text, file).body if file.endswith(".py") else []
        except SyntaxError as error:
            raise CannotRunError(f"SyntaxError: {error}") from error
        for node in statements:
            if isinstance(node, ast.Import):
                names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module.partition(".")[0])
    return names - {Path(file).parts[0].removesuffix(".py") for file in config["sources"]}


def require_machine(config: Config, system: Config) -> None:
    runtime, device = _RUNTIMES.get(config["lang"], (system["runtime"], ""))
    if runtime != system["runtime"]:
        raise CannotRunError(f"needs {device}")
    gpus = max((case.get("world_size", 1) for case in config["tests"] + config["benchmarks"]), default=1)
    if config["multi_gpu"] and gpus > system["device_count"]:
        raise CannotRunError(f"needs {gpus} GPUs")
    if missing := sorted(name for name in imported_packages(config) if not importlib.util.find_spec(name)):
        raise CannotRunError(f"needs {', '.join(missing)}")


def why_never_audited(config: Config) -> str:
    """The task's own files decide this. Any other `unsupported` audit is a fault of kernelpad or of the machine."""
    if config.get("audit") is False:
        return "the task turns the audit off"
    if config["multi_gpu"]:
        return "the task uses several GPUs"
    files = config["sources"] | config.get("headers", {})
    text = "\n".join(text for name, text in files.items() if name != config.get("submission"))
    if config["lang"] != "py":
        return "" if "kernelpad/harness.hpp" in text else "the task has a native harness of its own"
    lacking = [name for name in ("generate_input", "check_implementation", "ref_kernel") if name not in text]
    return f"the task has no {lacking[0]}" if lacking and "audit" not in config else ""


def example_checks(name: str, config: Config, out: Path) -> list[Check]:
    folder, suffix = EXAMPLES / name, Path(config["submission"]).suffix
    right, wrong = folder / f"submission{suffix}", folder / f"wrong{suffix}"

    def check(file: Path, kind: Kind, mode: str, is_essential: bool = False) -> Check:
        return Check(name, file.name, kind, mode, (folder, file), is_essential, why_never_audited(config))

    # A ranked job builds, tests, times and audits, so the other modes have little left to show.
    checks = [
        check(right, "right", "leaderboard", is_essential=True),
        check(wrong, "wrong", "test", is_essential=True),
        check(right, "right", "profile", is_essential=True),
    ]
    # A short forgery tells most, and one that stalls takes as long as the audit will wait for it.
    forgeries = sorted(forgeries_of(name).items(), key=lambda each: ("short" not in each[0], "stalls" in each[0]))
    for index, (what, text) in enumerate(forgeries):
        file = out / name / (what.replace(" ", "-") + suffix)
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
        checks.append(check(file, "forgery", "leaderboard", is_essential=index == 0))
    checks += [check(right, "right", mode) for mode in ("private", "compile", "test", "benchmark")]
    return checks + [
        check(wrong, "wrong", mode) for mode in ("leaderboard", "private", "compile", "benchmark", "profile")
    ]


def plan_examples(kernelpad: Path, names: list[str], system: Config, out: Path) -> Plan:
    """Essential checks come first, then examples that use the GPU, and otherwise the examples take turns."""
    plan, order = Plan(), {}
    for name in names:
        try:
            config = pack(kernelpad, EXAMPLES / name, next((EXAMPLES / name).glob("submission.*")))
            require_machine(config, system)
        except CannotRunError as reason:
            plan.left_out[name] = str(reason)
            continue
        uses_gpu = config["lang"] in _RUNTIMES or "torch" in imported_packages(config)
        for index, check in enumerate(example_checks(name, config, out)):
            order[check] = (not check.is_essential, not uses_gpu, index)
    plan.checks = sorted(order, key=order.__getitem__)
    return plan


def right_submission(kernelpad: Path, folder: Path, out: Path) -> Path:
    """The task's reference if it has the usual one, and otherwise the sample submission beside it."""
    reference = out / "reference.py"
    reference.write_text("from reference import ref_kernel as custom_kernel\n", encoding="utf-8")
    sample = next(folder.glob("submission.*"), None)
    if "def ref_kernel" in pack(kernelpad, folder, sample or reference)["sources"].get("reference.py", ""):
        return reference
    if sample is None:
        raise CannotRunError("it has neither ref_kernel in reference.py nor a submission")
    return sample


def task_checks(name: str, config: Config, whole: tuple[Path, Path], out: Path) -> list[Check]:
    """All the cases of a real task take minutes, so its first test and first benchmark are tried first."""
    brief = out / f"{name.replace('/', '.')}.config.json"
    first_cases = {key: config[key][:1] for key in ("tests", "benchmarks")}
    brief.write_text(json.dumps(config | first_cases), encoding="utf-8")
    never_audited = why_never_audited(config)
    checks = [Check(name, "first cases", "reference", "leaderboard", ("--config", brief), True, never_audited)]
    harness = config["sources"].get(config.get("main"), "")
    if '"profile"' in harness or "'profile'" in harness:
        checks.append(Check(name, "first cases", "reference", "profile", ("--config", brief), False))
    return [*checks, Check(name, "all cases", "reference", "leaderboard", whole, False, never_audited)]


def plan_tasks(kernelpad: Path, root: Path, system: Config, out: Path) -> Plan:
    """Tasks that share a harness tell much the same, so the harnesses take turns."""
    plan, order = Plan(), {}
    tasks_of_harness: Counter[str] = Counter()
    for folder in sorted(file.parent for file in root.rglob("task.yml")):
        name = str(folder.relative_to(root.parent))
        try:
            submission = right_submission(kernelpad, folder, out)
            config = pack(kernelpad, folder, submission)
            require_machine(config, system)
        except CannotRunError as reason:
            plan.left_out[name] = str(reason)
            continue
        harness = config["sources"].get(config.get("main"), name)
        tasks_of_harness[harness] += 1
        for check in task_checks(name, config, (folder, submission), out):
            order[check] = (not check.is_essential, check.mode != "profile", tasks_of_harness[harness])
    plan.checks = sorted(order, key=order.__getitem__)
    return plan
