"""A kernelbot launcher that has a kernelpad service run the jobs. Only it and the _bot modules need kernelbot."""

import asyncio
import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from enum import Enum
from typing import Any

from libkernelbot.consts import GPU, GitHubGPU
from libkernelbot.launchers import Launcher, RunnerQueueStatus
from libkernelbot.report import RunProgressReporter
from libkernelbot.run_eval import FullResult, SystemInfo
from libkernelbot.utils import KernelBotError

from ._bot_messages import (
    Progress,
    failure_text,
    is_discord,
    log_text,
    notes_of,
    private_notes_of,
    reason_not_carried_out,
)
from ._bot_results import full_result
from ._transport import log
from .client import Client, TraceIdCallback
from .errors import KernelpadError
from .models import Job, read

# A user is waiting for the queue's status, so the service gets only this long.
QUEUE_SECONDS = 5
# The service takes 256 bytes for a user's name, and a character may have four.
USER_CHARACTERS = 64

_request: contextvars.ContextVar[Any] = contextvars.ContextVar("kernelbot's request", default=None)


def label_jobs(backend: Any) -> None:
    """Labels the jobs of a KernelBackend with their user and leaderboard, which kernelbot tells no launcher."""
    submit_full = backend.submit_full

    async def labelled(req: Any, *arguments: Any, **options: Any) -> Any:
        token = _request.set(req)
        try:
            return await submit_full(req, *arguments, **options)
        finally:
            _request.reset(token)

    backend.submit_full = labelled


@dataclasses.dataclass(eq=False)
class _Launch:
    config: dict[str, Any]
    gpu: str
    ended: asyncio.Event = dataclasses.field(default_factory=asyncio.Event)

    @property
    def is_private(self) -> bool:
        return self.config.get("mode") == "private"

    def is_paired_with(self, other: "_Launch") -> bool:
        """A ranked submission is a public and a private job, side by side."""
        modes = {self.config.get("mode"), other.config.get("mode")}
        is_same_code = self.config.get("sources") == other.config.get("sources")
        return modes == {"leaderboard", "private"} and self.gpu == other.gpu and is_same_code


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
        self._launches: set[_Launch] = set()

    async def run_submission(self, config: dict[str, Any], gpu_type: GPU, status: RunProgressReporter) -> FullResult:
        with self._tracking(_Launch(config, gpu_type.value)) as launch:
            progress = Progress(status, launch.is_private)
            try:
                job = await self._run(launch, progress)
                reason = reason_not_carried_out(job)
            except KernelpadError as error:
                log.warning("a job for %s was not carried out: %s", launch.gpu, error.detail)
                return await self._fail(launch, status, error.detail)

            if reason or (launch.is_private and job.verdict != "passed"):
                log.warning("%s", log_text(job))
            if reason:
                return await self._fail(launch, status, reason)
            notes = private_notes_of(job) if launch.is_private else notes_of(job)
            await progress.add_notes(notes)
            return full_result(job, notes, self._share_links)

    async def get_queue_status(self, gpu_type: GPU, config: dict[str, Any] | None = None) -> RunnerQueueStatus:
        try:
            fields = dataclasses.asdict(await asyncio.wait_for(self._client.queue(gpu_type.value), QUEUE_SECONDS))
        except (KernelpadError, asyncio.TimeoutError) as error:
            reason = error.detail if isinstance(error, KernelpadError) else "the job service does not answer"
            fields = {"queued_jobs": None, "status": "unavailable", "error": reason}
        return read(RunnerQueueStatus, fields | {"runner": self.name, "gpu": gpu_type.name})

    @contextlib.contextmanager
    def _tracking(self, launch: _Launch) -> Iterator[_Launch]:
        self._launches.add(launch)
        try:
            yield launch
        finally:
            self._launches.remove(launch)
            launch.ended.set()

    async def _run(self, launch: _Launch, progress: Progress) -> Job:
        config, user = launch.config, None
        if request := _request.get():
            config = {"task_name": request.leaderboard, **config}
            user = str(request.user_name or request.user_id)[:USER_CHARACTERS]
        progress.show("⏳ Submitting")
        try:
            return await self._client.run(
                config,
                launch.gpu,
                local=self._local,
                user=user,
                queue_timeout=self._queue_timeout,
                trace_id=self._trace_id,
                on_progress=progress.show_job,
            )
        except KernelpadError:
            progress.show("❌ Not carried out")
            raise
        except asyncio.CancelledError:
            progress.show("❌ Cancelled")
            raise
        finally:
            await progress.settle()

    async def _fail(self, launch: _Launch, status: RunProgressReporter, reason: str) -> FullResult:
        text = failure_text(None if launch.is_private else reason)
        # Discord shows this beside the submission's other jobs, which go on.
        if is_discord(status):
            return FullResult(success=False, error=text, system=SystemInfo(), runs={})

        # The bot's API would call such a result "succeeded" or a failed validation, so this raises. An exception also
        # closes the submission, so it waits for the other job of a ranked pair, whose runs would be lost.
        if launch.is_private:
            # If both fail, the public one goes first: it may give its reason.
            launch.ended.set()
        for partner in [other for other in self._launches if launch.is_paired_with(other)]:
            await partner.ended.wait()
        raise KernelBotError(text, code=503)
