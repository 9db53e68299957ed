"""The service's documents. Its /openapi.json describes each field; those that a newer service adds are left out."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar

State = Literal["accepted", "queued", "running", "finished"]
T = TypeVar("T")


@dataclass(frozen=True)
class DiscardedRun:
    """A ranked run that gave no score, because its machine was clearly off. The job was then measured again."""

    machine: str
    status: Literal["slow", "fast"]
    speed: float
    reason: str


@dataclass(frozen=True)
class Job:
    id: str
    state: State
    status: str
    page_url: str
    gpu: str
    local: bool
    mode: str
    task: str | None
    user: str | None
    run_id: int | None
    run_url: str | None
    cancel_requested: bool
    created_at: datetime
    queued_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None
    verdict: str | None
    score: float | None
    result: dict[str, Any] | None = dataclasses.field(default=None, repr=False)
    position: int | None = None
    machine: str | None = None
    discarded_runs: tuple[DiscardedRun, ...] = ()


@dataclass(frozen=True)
class Event:
    id: int
    job: Job


@dataclass(frozen=True)
class Artifact:
    name: str
    id: int
    size_in_bytes: int
    digest: str | None
    expired: bool
    created_at: datetime | None
    expires_at: datetime | None
    archive_download_url: str
    public_download_url: str


@dataclass(frozen=True)
class ArtifactFile:
    name: str
    size: int


@dataclass(frozen=True)
class QueueStatus:
    runner: str
    gpu: str
    queued_jobs: int | None
    running_jobs: int | None
    available_runners: int | None
    status: Literal["available", "unavailable"]
    error: str | None


@dataclass(frozen=True)
class Machine:
    name: str
    gpu: str
    device: str | None
    driver: str | None
    status: Literal["ok", "slow", "fast", "unknown"]
    speed: float | None
    last_seen_at: datetime
    recent_jobs: int
    recent_errors: int
    recent_discarded: int


@dataclass(frozen=True)
class StoredTrace:
    url: str
    perfetto_url: str
    expires_at: datetime
    # A service that cannot delete traces gives no id.
    id: str = ""


def read_time(text: str) -> datetime:
    # Python 3.10 does not know the Z.
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def read(kind: type[T], document: Mapping[str, Any]) -> T:
    """Makes a dataclass from the keys that it has a field for."""
    names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    known = {name: value for name, value in document.items() if name in names}
    times = {name: read_time(value) for name, value in known.items() if name.endswith("_at") and value}
    return kind(**(known | times))


def read_job(document: Mapping[str, Any]) -> Job:
    run = document["run"] or {}
    discarded = tuple(read(DiscardedRun, each) for each in document.get("discarded_runs", ()))
    return read(Job, {**document, "run_id": run.get("id"), "run_url": run.get("html_url"), "discarded_runs": discarded})
