"""A kernelbot launcher that has a kernelpad service run the jobs. Only this module needs kernelbot."""

import asyncio
import dataclasses
from collections.abc import Mapping
from enum import Enum
from typing import Any

from libkernelbot.consts import GPU, GitHubGPU
from libkernelbot.launchers import Launcher, RunnerQueueStatus
from libkernelbot.report import RunProgressReporter
from libkernelbot.run_eval import CompileResult, EvalResult, FullResult, ProfileResult, RunResult, SystemInfo

from ._transport import log
from .client import Client, TraceIdCallback
from .errors import KernelpadError
from .models import Job, read, read_time

# A user is waiting for each of these.
QUEUE_SECONDS = 5
PROGRESS_SECONDS = 10
# The bot puts the errors of all of a submission's jobs into one Discord message.
ERROR_CHARACTERS = 300


class KernelpadLauncher(Launcher):  # type: ignore[misc]
    """Serves the members of `gpus`, whose values the service must know as GPU names.

    With `share_links`, a profile's `download_url` is the service's link, which needs no login, in place of GitHub's.
    `local`, `queue_timeout` and `trace_id` are as for Client.submit.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        gpus: type[Enum] = GitHubGPU,
        name: str = "GitHub",
        share_links: bool = True,
        local: bool = False,
        queue_timeout: int | None = None,
        trace_id: TraceIdCallback | None = None,
    ) -> None:
        super().__init__(name, gpus)
        self._client = client or Client()
        self._share_links = share_links
        self._local = local
        self._queue_timeout = queue_timeout
        self._trace_id = trace_id

    async def run_submission(self, config: dict[str, Any], gpu_type: GPU, status: RunProgressReporter) -> FullResult:
        is_private = config.get("mode") == "private"
        line = _ProgressLine(status)
        line.show("⏳ Submitting")
        try:
            job = await self._client.run(
                config,
                gpu_type.value,
                local=self._local,
                queue_timeout=self._queue_timeout,
                trace_id=self._trace_id,
                on_progress=lambda job: line.show(_progress_text(job, is_private)),
            )
        except KernelpadError as error:
            line.show("❌ Not carried out")
            return _failure(error.detail, is_private)
        except asyncio.CancelledError:
            line.show("❌ Cancelled")
            raise
        finally:
            await line.settle()

        result = job.result or {}
        # The bot's report cannot cope with a success that has no runs.
        if not result.get("success") or not result["runs"]:
            return _failure(result.get("error") or "the runner reported nothing", is_private)
        runs = {key: self._eval_result(run) for key, run in result["runs"].items()}
        return FullResult(success=True, error="", system=read(SystemInfo, result["system"]), runs=runs)

    async def get_queue_status(self, gpu_type: GPU, config: dict[str, Any] | None = None) -> RunnerQueueStatus:
        try:
            fields = dataclasses.asdict(await asyncio.wait_for(self._client.queue(gpu_type.value), QUEUE_SECONDS))
        except (KernelpadError, asyncio.TimeoutError) as error:
            reason = error.detail if isinstance(error, KernelpadError) else "the job service does not answer"
            fields = {"queued_jobs": None, "status": "unavailable", "error": reason}
        return read(RunnerQueueStatus, fields | {"runner": self.name, "gpu": gpu_type.name})

    def _eval_result(self, run: Mapping[str, Any]) -> EvalResult:
        profile = run["profile"]
        if profile and self._share_links and run.get("share_url"):
            profile = profile | {"download_url": run["share_url"]}
        return EvalResult(
            start=read_time(run["start"]),
            end=read_time(run["end"]),
            compilation=run["compilation"] and read(CompileResult, run["compilation"]),
            run=run["run"] and read(RunResult, run["run"]),
            profile=profile and read(ProfileResult, profile),
        )


class _ProgressLine:
    """One line of a reporter, written by a task of its own so that Discord can neither stall nor fail a job."""

    def __init__(self, reporter: RunProgressReporter) -> None:
        self._reporter = reporter
        self._wanted = ""
        self._shown = ""
        self._writer: asyncio.Task[None] | None = None

    def show(self, text: str) -> None:
        self._wanted = text
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    async def settle(self) -> None:
        """An update that came after this would overwrite a line of the bot's."""
        if self._writer:
            try:
                await asyncio.wait([self._writer], timeout=PROGRESS_SECONDS)
            finally:
                self._writer.cancel()

    async def _write(self) -> None:
        while self._shown != self._wanted:
            write = self._reporter.update if self._shown else self._reporter.push
            self._shown = self._wanted
            try:
                await write(self._shown)
            except Exception:
                log.exception("could not show a job's progress")


def _progress_text(job: Job, is_private: bool) -> str:
    text = {"finished": "🏁 Finished", "running": "⏳ Running"}.get(job.state, "⏳ Waiting for a runner")
    # The brackets keep Discord from adding a preview.
    return text if is_private else f"{text}: <{job.page_url}>"


def _failure(reason: str, is_private: bool) -> FullResult:
    log.warning("a job was not carried out: %s", reason)
    # The reason may quote the job's log. In a code span Discord takes none of it for a mention or a link.
    first_line = reason.strip().partition("\n")[0][:ERROR_CHARACTERS].replace("`", "'")
    error = "The job was not carried out" + ("." if is_private else f": `{first_line}`")
    return FullResult(success=False, error=error, system=SystemInfo(), runs={})
