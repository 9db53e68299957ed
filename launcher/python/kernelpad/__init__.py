"""An async client for `kernelpad serve`. The launcher for kernelbot is in `kernelpad.kernelbot`."""

from .client import Client, TraceIdCallback
from .errors import KernelpadError, Refused, Unavailable
from .models import Artifact, ArtifactFile, DiscardedRun, Event, Job, Machine, QueueStatus, StoredTrace

__all__ = [
    "Artifact",
    "ArtifactFile",
    "Client",
    "DiscardedRun",
    "Event",
    "Job",
    "KernelpadError",
    "Machine",
    "QueueStatus",
    "Refused",
    "StoredTrace",
    "TraceIdCallback",
    "Unavailable",
]
