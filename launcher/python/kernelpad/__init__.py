"""An async client for `kernelpad serve`. The launcher for kernelbot is in `kernelpad.kernelbot`."""

from .client import Client, TraceIdCallback
from .errors import KernelpadError, Refused, Unavailable
from .models import Artifact, ArtifactFile, Event, Job, QueueStatus, StoredTrace

__all__ = [
    "Artifact",
    "ArtifactFile",
    "Client",
    "Event",
    "Job",
    "KernelpadError",
    "QueueStatus",
    "Refused",
    "StoredTrace",
    "TraceIdCallback",
    "Unavailable",
]
