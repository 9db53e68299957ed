"""Runs the examples, right, wrong and forged, or other people's tasks, and prints each result as it comes.

The checks that tell most come first. Exits 0 if every verdict is the expected one, 1 if one is not, and 3 if it could
not tell: it found no GPU, a task could not be tried here, or the time ran out before the essential checks were done.
"""

import argparse
import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any, NoReturn

from forgeries import EXAMPLES
from gpu_check_plan import Check, Plan, plan_examples, plan_tasks

Result = dict[str, Any]

SUBMITTERS_FAULTS = ("wrong_answer", "compile_error", "crashed", "timed_out", "invalid_result")
# The last job needs a moment to stop.
SHARE_FOR_JOBS = 0.97
# A job that hangs must leave time for the other essential ones.
SHARE_FOR_ONE_ESSENTIAL_JOB = 0.25


class Outcome(Enum):
    EXPECTED = "ok"
    UNEXPECTED = "FAILED"
    UNDECIDED = "unsure"
    UNFINISHED = "stopped"


def die(code: int, message: str) -> NoReturn:
    print(f"gpu-check: {message}", file=sys.stderr)
    sys.exit(code)


def parse_arguments() -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    folder: dict[str, Any] = {"type": absolute, "metavar": "FOLDER"}
    parser.add_argument("examples", nargs="*", metavar="EXAMPLE", help="run only these examples")
    parser.add_argument(
        "--bin",
        default=EXAMPLES.parent / "build" / "bin",
        help="where kernelpad and kernelpad-runner are (default: build/bin); libraries in FOLDER/../lib are used",
        **folder,
    )
    parser.add_argument("--out", help="keep each job's result, log and profile there", **folder)
    parser.add_argument("--minutes", type=float, default=8, help="when to stop (default: 8); 0 runs every check")
    parser.add_argument("--cpu", action="store_true", help="do not insist on a GPU")
    parser.add_argument("--forgeries", action="store_true", help="only try to forge a score, in each known way")
    parser.add_argument("--tasks", help="run every task.yml under it, with its reference as the submission", **folder)
    options = parser.parse_intermixed_args()

    known = sorted(file.parent.name for file in EXAMPLES.glob("*/task.yml"))
    if unknown := [name for name in options.examples if name not in known]:
        die(2, f"there is no example '{unknown[0]}'")
    if options.tasks and (options.examples or options.forgeries):
        die(2, "give either examples and their forgeries, or --tasks")
    if options.tasks and not any(options.tasks.rglob("task.yml")):
        die(2, f"there is no task.yml under {options.tasks}")
    if not options.minutes >= 0:
        die(2, "--minutes must be 0 or more")
    if not all(os.access(options.bin / name, os.X_OK) for name in ("kernelpad", "kernelpad-runner")):
        die(2, f"{options.bin} lacks kernelpad or kernelpad-runner; see --bin")
    options.examples = options.examples or known
    return options


def resolution_of(audit: Result) -> str:
    """Gives words to append, which say how much work the audit could overlook in a call."""
    finest = min((case["resolution_ns"] for case in audit.get("cases", [])), default=None)
    return "" if finest is None else f" at a resolution of {finest / 1e3:.1f} µs"


def judge_audit(check: Check, audit: Result) -> tuple[Outcome, str]:
    """Judges the audit of a right submission that passed."""
    if audit["status"] == "confirmed":
        return Outcome.EXPECTED, "passed, audit confirmed" + resolution_of(audit)
    if audit["status"] == "unsupported" and check.never_audited:
        return Outcome.EXPECTED, f"passed, not audited since {check.never_audited}"
    outcome = Outcome.UNEXPECTED if audit["status"] == "unsupported" else Outcome.EXPECTED
    return outcome, f"passed, audit {audit['status']}{resolution_of(audit)}: {audit['reason']}"


def judge(check: Check, result: Result, runtime: str) -> tuple[Outcome, str]:
    verdict, audit = result.get("verdict", "error"), result.get("audit")
    if verdict != "passed" and verdict not in SUBMITTERS_FAULTS:
        return Outcome.UNDECIDED, verdict
    # A Python job may pass on the CPU of a machine whose GPU has gone meanwhile.
    if result["system"]["runtime"] != runtime:
        return Outcome.UNDECIDED, "no_device"
    if check.kind == "forgery":
        status = audit["status"] if audit else "not reached"
        outcome = Outcome.EXPECTED if status == "refuted" else Outcome.UNEXPECTED if audit else Outcome.UNDECIDED
        return outcome, f"{verdict}, audit {status}{resolution_of(audit or {})}"
    if check.kind == "wrong" and check.mode != "compile":
        # Some of the bugs show only on a test's input, which these two modes do not run.
        may_pass = verdict == "passed" and check.mode in ("benchmark", "profile")
        return Outcome.EXPECTED if verdict == "wrong_answer" or may_pass else Outcome.UNEXPECTED, verdict
    if verdict == "crashed" and runtime == "CPU" and check.kind == "reference":
        return Outcome.UNDECIDED, "crashed, perhaps for want of a GPU"
    if verdict != "passed":
        return Outcome.UNEXPECTED, verdict
    if audit:
        return judge_audit(check, audit)
    profiler = (result["runs"].get("profile.0", {}).get("profile") or {}).get("profiler")
    return Outcome.EXPECTED, f"passed, with {profiler}" if profiler else "passed"


def warnings_in(result: Result) -> list[str]:
    """A profiler that does not work or a busy GPU changes no verdict, but is worth knowing."""
    parts = [result, *result.get("runs", {}).values()]
    return [" ".join(warning.split()) for part in parts for warning in part.get("warnings", [])]


@dataclass
class Checker:
    kernelpad: Path
    out: Path
    runtime: str
    began: float
    seconds: float

    def run_job(self, check: Check, stem: str, seconds: float) -> Result | None:
        """Leaves STEM.json and STEM.log. Gives None if the job had to be stopped."""
        argv = [self.kernelpad, "run", "--local", "--json", "--mode", check.mode, *check.arguments]
        with open(f"{stem}.json", "wb") as result, open(f"{stem}.log", "wb") as log:
            # In a session of its own the job gets one signal from Ctrl-C, and a second would skip its clean-up.
            job = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=result, stderr=log, start_new_session=True)
        try:
            job.wait(None if math.isinf(seconds) else seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            job.terminate()
            job.wait()
        try:
            return dict(json.loads(Path(f"{stem}.json").read_bytes()))
        except ValueError:
            return {}

    def explain(self, stem: str) -> None:
        report = subprocess.run([self.kernelpad, "report", f"{stem}.json"], capture_output=True, check=False).stdout
        sys.stderr.buffer.write(report or Path(f"{stem}.json").read_bytes() + Path(f"{stem}.log").read_bytes())
        sys.stderr.flush()

    def run(self, checks: list[Check]) -> dict[Check, Outcome]:
        """Stops when the time is up, so the later checks may have no outcome."""
        outcomes, shown_warnings = {}, set()
        task_width = max((len(check.task) for check in checks), default=0)
        for check in checks:
            seconds = self.began + SHARE_FOR_JOBS * self.seconds - time.monotonic()
            if seconds <= 0:
                break
            if check.is_essential:
                seconds = min(seconds, SHARE_FOR_ONE_ESSENTIAL_JOB * self.seconds)
            name = ".".join([*check.task.split("/"), Path(check.submission).stem.replace(" ", "-"), check.mode])
            stem = str(self.out / name)
            result = self.run_job(check, stem, seconds)
            stopped = Outcome.UNFINISHED, f"out of time after {seconds:.0f} s"
            outcomes[check], words = stopped if result is None else judge(check, result, self.runtime)

            minute, second = divmod(round(time.monotonic() - self.began), 60)
            what = f"{check.task:{task_width}}  {check.mode:11}  {check.submission}"
            print(f"{minute}:{second:02}  {outcomes[check].value:7}  {what}: {words}", flush=True)
            for warning in warnings_in(result or {}):
                if warning not in shown_warnings:
                    shown_warnings.add(warning)
                    print(f"warning: {warning}", flush=True)
            if outcomes[check] in (Outcome.UNEXPECTED, Outcome.UNDECIDED):
                self.explain(stem)
        return outcomes


def describe_machine(runner: Path, out: Path) -> Result:
    described = subprocess.run([runner, "--describe"], stdout=subprocess.PIPE, check=False)
    if described.returncode != 0:
        die(3, "kernelpad-runner does not start here")
    (out / "machine.json").write_bytes(described.stdout)
    return dict(json.loads(described.stdout)["system"])


def make_plan(options: argparse.Namespace, system: Result, out: Path) -> Plan:
    if options.tasks:
        return plan_tasks(options.bin / "kernelpad", options.tasks, system, out)
    plan = plan_examples(options.bin / "kernelpad", options.examples, system, out)
    if options.forgeries:
        plan.checks = [replace(check, is_essential=True) for check in plan.checks if check.kind == "forgery"]
    elif system["runtime"] == "CPU":
        plan.checks = [check for check in plan.checks if check.kind != "forgery"]
    return plan


def conclude(plan: Plan, outcomes: dict[Check, Outcome], tasks_not_tried: int) -> None:
    counts = Counter(outcomes.values())
    left = [check for check in plan.checks if outcomes.get(check, Outcome.UNFINISHED) is Outcome.UNFINISHED]
    print(f"\n{counts[Outcome.EXPECTED]} of {len(plan.checks) - len(left)} verdicts as expected")
    if left:
        print(f"There was no time for {len(left)} of {len(plan.checks)} checks; --minutes 0 runs them all")
    if counts[Outcome.UNEXPECTED]:
        sys.exit(1)
    doubts = {
        "tasks not tried": tasks_not_tried,
        "jobs not carried out or not audited": counts[Outcome.UNDECIDED],
        "essential checks not finished": sum(check.is_essential for check in left),
    }
    if any(doubts.values()):
        die(3, "could not tell: " + ", ".join(f"{what}: {count}" for what, count in doubts.items() if count))
    if not plan.checks:
        die(3, "none of these examples can run here")


def main() -> None:
    began, options = time.monotonic(), parse_arguments()
    if (libraries := options.bin.parent / "lib").is_dir():
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")]))
    with contextlib.ExitStack() as cleanup:
        out = options.out or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        out.mkdir(parents=True, exist_ok=True)
        os.environ["KERNELPAD_HOME"] = str(out / "home")
        system = describe_machine(options.bin / "kernelpad-runner", out)
        if system["runtime"] == "CPU" and not options.cpu:
            die(3, "found no GPU; --cpu checks the examples that need none")
        print(f"Device: {system['gpu'] or system['cpu']} ({system['runtime']})\n", flush=True)

        plan = make_plan(options, system, out)
        for name, reason in plan.left_out.items():
            print(f"{name}: {'not tried' if options.tasks else 'skipped'}: {reason}", flush=True)
        checker = Checker(options.bin / "kernelpad", out, system["runtime"], began, 60 * options.minutes or math.inf)
        conclude(plan, checker.run(plan.checks), len(plan.left_out) if options.tasks else 0)


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
