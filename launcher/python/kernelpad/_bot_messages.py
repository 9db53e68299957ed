"""What kernelbot's users and admins are told about a job."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from libkernelbot.report import RunProgressReporter

from ._transport import log
from .errors import Refused
from .models import Job

# A user is waiting for the result, so a slow Discord gets only this long.
PROGRESS_SECONDS = 10
# All of a submission's jobs share one Discord message of 2,000 characters, and the bot fails if it grows beyond.
ERROR_CHARACTERS = 300
SHARED_NOTE_CHARACTERS = 600


def is_discord(reporter: RunProgressReporter) -> bool:
    return hasattr(reporter, "interaction")


def _summary(job: Job) -> dict[str, Any]:
    """The service interprets every result. See `summary` in docs/formats.md."""
    summary: dict[str, Any] | None = (job.result or {}).get("summary")
    if summary is None:
        raise Refused("the job service is older than the bot's kernelpad package, and must be upgraded")
    return summary


def reason_not_carried_out(job: Job) -> str | None:
    summary = _summary(job)
    # The bot's report cannot cope with a success that has no runs.
    if summary["outcome"] != "not_carried_out" and (job.result or {}).get("runs"):
        return None
    return next(filter(None, (failure["cause"] for failure in summary["failures"])), "the runner gave no reason")


def notes_of(job: Job) -> list[str]:
    """Gives what the bot's own report has no place for: the cause of each failure, and the warnings."""
    result = job.result or {}
    summary = _summary(job)
    causes = [failure["cause"] for failure in summary["failures"] if failure["cause"]]
    # It goes before the other warnings, since there may be room for only a few.
    audit = [summary.get("audit_warning", summary["audit_note"])] if summary["score_unverified"] else []
    warnings = [warning for part in (*result["runs"].values(), result) for warning in part["warnings"]]
    return list(dict.fromkeys(" ".join(note.split()) for note in (*causes, *audit, *warnings)))


def private_notes_of(job: Job) -> list[str]:
    """A submission could spell the secret seed in any other note."""
    return ["the score is not verified"] if _summary(job)["score_unverified"] else []


def failure_text(reason: str | None) -> str:
    text = "The job was not carried out, through no fault of your submission"
    return f"{text}: {_literal(reason, ERROR_CHARACTERS)}" if reason else f"{text}."


def log_text(job: Job) -> str:
    parts = [f"{job.mode} job {job.id} ({job.user or 'no user'}, {job.task or 'no task'}, {job.gpu}): {job.verdict}"]
    parts += [f"in {failure['stage']}" for failure in _summary(job)["failures"] if failure["stage"]]
    private_failure = " ".join((job.result or {}).get("private_failure", "").split())
    parts += filter(None, [private_failure, reason_not_carried_out(job), *notes_of(job), job.page_url, job.run_url])
    return "; ".join(dict.fromkeys(parts))


def _literal(text: str, limit: int) -> str:
    """The text may quote a submission. In a code span Discord takes none of it for a mention or a link."""
    line = text.strip().splitlines()[0] if text.strip() else "-"
    line = line.replace("`", "'").replace("@", "@\N{ZERO WIDTH SPACE}")
    return f"`{line if len(line) <= limit else line[: limit - 1] + '…'}`"


class Progress:
    """A job's lines in a reporter, written by a task of their own so that Discord can neither stall nor fail a job."""

    def __init__(self, reporter: RunProgressReporter, is_private: bool) -> None:
        self._reporter = reporter
        self._is_private = is_private
        self._wanted = ""
        self._shown = ""
        self._writer: asyncio.Task[None] | None = None

    def show(self, text: str) -> None:
        self._wanted = text
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    def show_job(self, job: Job) -> None:
        text = {"finished": "🏁 Finished", "running": "⏳ Running"}.get(job.state, "⏳ Waiting for a runner")
        if job.discarded_runs and job.state != "finished":
            text = f"🔁 Measuring again, since the machine was unusually {job.discarded_runs[-1].status}"
        # The brackets keep Discord from adding a preview.
        self.show(text if self._is_private else f"{text}: <{job.page_url}>")

    async def settle(self) -> None:
        """Waits for the last write. One that came later would overwrite a line of the bot's own."""
        if self._writer:
            try:
                await asyncio.wait([self._writer], timeout=PROGRESS_SECONDS)
            finally:
                self._writer.cancel()

    async def add_notes(self, notes: list[str]) -> None:
        """Call settle() first."""
        if not notes:
            return
        jobs = getattr(getattr(self._reporter, "root", None), "runs", None) or [self._reporter]
        room = SHARED_NOTE_CHARACTERS // len(jobs)
        lines: list[str] = []
        for index, note in enumerate(notes):
            if lines and len(note) > room:
                lines.append(f"⚠️ {len(notes) - index} more on the job's page")
                break
            lines.append(f"⚠️ {_literal(note, max(room, 1))}")
            room -= len(lines[-1])
        self._writer = asyncio.create_task(_logging_failure(self._reporter.push(lines)))
        await self.settle()

    async def _write(self) -> None:
        while self._shown != self._wanted:
            write = self._reporter.update if self._shown else self._reporter.push
            self._shown = self._wanted
            await _logging_failure(write(self._shown))


async def _logging_failure(writing: Awaitable[None]) -> None:
    try:
        await writing
    except Exception:
        log.exception("could not show a job's progress")
