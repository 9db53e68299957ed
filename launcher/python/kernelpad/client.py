"""The API of `kernelpad serve`."""

import asyncio
import contextlib
import json
import os
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp

from ._transport import FIRST_PAUSE, NETWORK_ERRORS, Call, Transport, log, new_session, server_sent_events
from .errors import KernelpadError, Refused, Unavailable
from .models import Artifact, ArtifactFile, Event, Job, Machine, QueueStatus, State, StoredTrace, read, read_job

Config = Mapping[str, Any]
# Given the config and the index of a benchmark that will be profiled, it returns the id of that trace.
TraceIdCallback = Callable[[Config, int], str]

CANCEL_SECONDS = 20


class Client:
    """Talks to one service, by default that of KERNELPAD_SERVER and KERNELPAD_API_TOKEN.

    Every call rides out a restart or a busy service for `patience` seconds, then raises Unavailable. Inside
    `async with`, calls share connections. A `session` of your own, for a proxy or a private CA, is left open.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 600,
        allow_http: bool = False,
        session: aiohttp.ClientSession | None = None,
    ) -> None:
        self._transport = Transport(
            url or _required_variable("KERNELPAD_SERVER"),
            token or _required_variable("KERNELPAD_API_TOKEN"),
            patience=patience,
            allow_http=allow_http,
            session=session,
        )
        self._own_session: aiohttp.ClientSession | None = None

    async def __aenter__(self) -> "Client":
        if self._transport.session is None:
            self._transport.session = self._own_session = new_session()
        return self

    async def __aexit__(self, *_: object) -> None:
        if session := self._own_session:
            self._transport.session = self._own_session = None
            await session.close()

    async def submit(
        self,
        config: Config,
        gpu: str | None = None,
        *,
        local: bool = False,
        user: str | None = None,
        queue_timeout: int | None = None,
        run_timeout: int | None = None,
        trace_id: TraceIdCallback | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Returns once the job is on the service's disk. Pass a key to repeat the call safely from another process."""
        fields = dict(gpu=gpu, local=local, user=user, queue_timeout=queue_timeout, run_timeout=run_timeout)
        return read_job(await self._transport.json(_submission(config, fields, trace_id, idempotency_key)))

    async def run(
        self,
        config: Config,
        gpu: str | None = None,
        *,
        local: bool = False,
        user: str | None = None,
        queue_timeout: int | None = None,
        run_timeout: int | None = None,
        trace_id: TraceIdCallback | None = None,
        idempotency_key: str | None = None,
        on_progress: Callable[[Job], object] | None = None,
    ) -> Job:
        """Submits a job and waits for it. Cancelling the task cancels the job."""
        fields = dict(gpu=gpu, local=local, user=user, queue_timeout=queue_timeout, run_timeout=run_timeout)
        submission = _submission(config, fields, trace_id, idempotency_key)
        job_id = None
        try:
            job_id = (await self._transport.json(submission))["id"]
            return await self.wait(job_id, on_progress=on_progress)
        except asyncio.CancelledError:
            if submission.may_have_arrived:
                await self._insist_on_withdrawing(submission, job_id)
            raise

    async def _insist_on_withdrawing(self, submission: Call, job_id: str | None) -> None:
        deadline = time.monotonic() + CANCEL_SECONDS
        while True:
            # A program that is shutting down cancels its tasks once more as its event loop closes.
            with contextlib.suppress(asyncio.CancelledError):
                try:
                    await asyncio.wait_for(self._withdraw(submission, job_id), deadline - time.monotonic())
                except (KernelpadError, asyncio.TimeoutError) as error:
                    log.warning("could not cancel job %s: %r", job_id or "(its id never came)", error)
                return

    async def _withdraw(self, submission: Call, job_id: str | None) -> None:
        # Only the answer to the submission tells which job is ours.
        await self.cancel(job_id or (await self._transport.json(submission))["id"])

    async def wait(self, job_id: str, *, on_progress: Callable[[Job], object] | None = None) -> Job:
        """Returns the finished job. `on_progress` sees each event; what it raises is only logged."""
        job = None
        async with contextlib.aclosing(self.events(job_id)) as events:
            async for event in events:
                job = event.job
                try:
                    if on_progress:
                        on_progress(job)
                except Exception:
                    log.exception("the progress callback of job %s failed", job_id)
        return job if job and job.state == "finished" else await self.get(job_id)

    async def events(self, job_id: str, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """Yields each event with an id above `after` once, even across restarts. The last one has the result."""
        while True:
            call = Call("GET", f"{_job_path(job_id)}/events", headers={"Last-Event-ID": str(after)} if after else {})
            with contextlib.suppress(*NETWORK_ERRORS):
                async with self._transport.open(call) as response:
                    if response.status == 204:
                        return
                    async for event_id, data in server_sent_events(response.content.iter_any()):
                        after, job = event_id, read_job(json.loads(data))
                        yield Event(event_id, job)
                        if job.state == "finished":
                            return
            await asyncio.sleep(FIRST_PAUSE)

    async def get(self, job_id: str) -> Job:
        return read_job(await self._transport.json(Call("GET", _job_path(job_id))))

    async def cancel(self, job_id: str) -> Job:
        """Asks the service to stop the job. `wait` tells how the job ended."""
        return read_job(await self._transport.json(Call("POST", f"{_job_path(job_id)}/cancel")))

    async def delete(self, job_id: str) -> None:
        """Removes a finished job with its result and profile, and ends its links."""
        await self._delete(_job_path(job_id))

    async def jobs(
        self,
        *,
        state: State | None = None,
        verdict: str | None = None,
        gpu: str | None = None,
        user: str | None = None,
        task: str | None = None,
        machine: str | None = None,
        results: bool = False,
        page_size: int = 100,
    ) -> AsyncGenerator[Job, None]:
        """Yields the jobs that match, newest first. Pages are fetched as they are needed."""
        filters = dict(
            state=state, verdict=verdict, gpu=gpu, user=user, task=task, machine=machine, results=json.dumps(results)
        )
        cursor = None
        while True:
            page = await self._transport.json(Call("GET", "/v1/jobs", filters | dict(limit=page_size, cursor=cursor)))
            for document in page["jobs"]:
                yield read_job(document)
            if not (cursor := page["next_cursor"]):
                return

    async def artifacts(self, job_or_run: str | int) -> list[Artifact]:
        """Lists the artifacts of a job, given its id, or of any workflow run in the repository, given its number."""
        index = await self._transport.json(Call("GET", _artifacts_path(job_or_run)))
        return [read(Artifact, document) for document in index["artifacts"]]

    async def files(self, job_or_run: str | int, artifact: str) -> list[ArtifactFile]:
        listing = await self._transport.json(Call("GET", _files_path(job_or_run, artifact)))
        return [read(ArtifactFile, document) for document in listing["files"]]

    async def stream_file(self, job_or_run: str | int, artifact: str, path: str) -> AsyncGenerator[bytes, None]:
        """Yields one file of an artifact in pieces. Raises Unavailable if it breaks off."""
        async with self._transport.open(_file_call(job_or_run, artifact, path)) as response:
            try:
                async for chunk in response.content.iter_any():
                    yield chunk
            except NETWORK_ERRORS as error:
                raise Unavailable(f"the download of {path} broke off") from error

    async def read_file(self, job_or_run: str | int, artifact: str, path: str) -> bytes:
        async with self._transport.open(_file_call(job_or_run, artifact, path), whole=True) as response:
            return await response.read()

    async def queue(self, gpu: str) -> QueueStatus:
        return read(QueueStatus, await self._transport.json(Call("GET", f"/v1/queues/{quote(gpu, safe='')}")))

    async def queues(self) -> list[QueueStatus]:
        listing = await self._transport.json(Call("GET", "/v1/queues"))
        return [read(QueueStatus, document) for document in listing["queues"]]

    async def machines(self) -> list[Machine]:
        """Lists the machines that ran jobs in the last week, the most recent first. It takes an admin's token."""
        listing = await self._transport.json(Call("GET", "/v1/machines"))
        return [read(Machine, document) for document in listing["machines"]]

    async def upload_trace(
        self,
        trace: bytes | str | os.PathLike[str],
        *,
        name: str | None = None,
        user: str | None = None,
        trace_id: str | None = None,
    ) -> StoredTrace:
        """Keeps a trace, given as bytes or as a path, behind links that need no login."""
        body = trace if isinstance(trace, bytes) else Path(trace)
        query = dict(name=name or (body.name if isinstance(body, Path) else None), user=user, trace_id=trace_id)
        # A refusal that comes in the middle of a large body looks like a lost connection, so the token is tried first.
        await self._transport.json(Call("GET", "/v1/gpus"))
        call = Call("POST", "/v1/traces", query, {"Content-Type": "application/octet-stream"}, body)
        return read(StoredTrace, await self._transport.json(call))

    async def delete_trace(self, stored_id: str) -> None:
        """Removes the trace with this `StoredTrace.id`, and ends its links."""
        await self._delete(f"/v1/traces/{quote(stored_id, safe='')}")

    async def _delete(self, path: str) -> None:
        call = Call("DELETE", path)
        try:
            async with self._transport.open(call, whole=True):
                pass
        except Refused as refusal:
            # An earlier attempt, whose answer was lost, has deleted it.
            if refusal.status != 404 or not call.may_have_arrived:
                raise


def _required_variable(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise ValueError(f"{name} is not set, and no argument stands in for it")


def _submission(
    config: Config, fields: Mapping[str, object], trace_id: TraceIdCallback | None, key: str | None
) -> Call:
    if trace_id and (indices := _profiled_benchmarks(config)):
        config = {**config, "trace_ids": [trace_id(config, index) for index in indices]}
    body = {"config": dict(config)} | {name: value for name, value in fields.items() if value is not None}
    headers = {"Content-Type": "application/json", "Idempotency-Key": key or str(uuid.uuid4())}
    return Call("POST", "/v1/jobs", headers=headers, body=json.dumps(body).encode())


def _profiled_benchmarks(config: Config) -> list[int]:
    if config.get("mode") != "profile" and not config.get("profile"):
        return []
    return sorted(set(config.get("profile_benchmarks") or range(len(config.get("benchmarks") or ()))))


def _job_path(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}"


def _artifacts_path(job_or_run: str | int) -> str:
    return (f"/v1/runs/{job_or_run}" if isinstance(job_or_run, int) else _job_path(job_or_run)) + "/artifacts"


def _files_path(job_or_run: str | int, artifact: str) -> str:
    return f"{_artifacts_path(job_or_run)}/{quote(artifact, safe='')}/files"


def _file_call(job_or_run: str | int, artifact: str, path: str) -> Call:
    # The slashes are escaped too, or aiohttp would resolve a ".." into another route.
    return Call("GET", f"{_files_path(job_or_run, artifact)}/{quote(path, safe='')}")
