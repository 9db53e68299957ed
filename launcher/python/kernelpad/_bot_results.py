"""Turns a job's result into kernelbot's classes. The bot fails on a missing run or trace, so those are filled in."""

import base64
import io
import zipfile
from collections.abc import Mapping
from typing import Any

from libkernelbot.run_eval import CompileResult, EvalResult, FullResult, ProfileResult, RunResult, SystemInfo

from .models import Job, read, read_time

_README = "README.txt"


def full_result(job: Job, notes: list[str], share_links: bool) -> FullResult:
    result = job.result or {}
    runs = {key: _eval_result(run, share_links) for key, run in result["runs"].items()}
    # These lines are all that a user who polls the bot's API gets to see.
    next(iter(runs.values())).run.result.update({f"warning.{index}": note for index, note in enumerate(notes)})
    return FullResult(success=True, error="", system=read(SystemInfo, result["system"]), runs=runs)


def _eval_result(run: Mapping[str, Any], share_links: bool) -> EvalResult:
    profile = run["profile"]
    if profile:
        link = (share_links and run.get("share_url")) or profile["download_url"]
        profile = profile | {"download_url": link, "trace": _attachment(profile["trace"], link)}
    return EvalResult(
        start=read_time(run["start"]),
        end=read_time(run["end"]),
        compilation=run["compilation"] and read(CompileResult, run["compilation"]),
        run=read(RunResult, run["run"]) if run["run"] else _never_started(run["compilation"]),
        profile=profile and read(ProfileResult, profile),
    )


def _never_started(compilation: Mapping[str, Any] | None) -> RunResult:
    exit_code = (compilation or {}).get("exit_code") or 1
    return RunResult(
        success=False, passed=False, command="", stdout="", stderr="", exit_code=exit_code, duration=0.0, result={}
    )


def _attachment(trace: str, link: str | None) -> str:
    """Gives the profile's zip. If that was too large, this makes a zip with the link, which the runner cannot know."""
    if trace and not (link and _is_only_a_readme(trace)):
        return trace
    where = f"Download it from {link}" if link else "The job's run kept no copy to download."
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_README, f"The profile is not in this attachment.\n{where}\n")
    return base64.b64encode(content.getvalue()).decode()


def _is_only_a_readme(trace: str) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(trace))) as archive:
            return archive.namelist() == [_README]
    except (ValueError, zipfile.BadZipFile):
        return False
