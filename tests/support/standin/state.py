"""What the stand-in knows: workflows, runs and artifacts."""

import hashlib
import itertools
import threading
import time
from dataclasses import dataclass, field

from support import decode_payload

from .zips import upload_zip

# Past 32 bits, as GitHub's are.
_artifact_ids = itertools.count(5_000_000_001)


@dataclass
class Workflow:
    name: str
    inputs: tuple = ("run_id", "payload", "runner", "records", "requirements")
    state: str = "active"


@dataclass
class Artifact:
    id: int
    run: "Run"
    name: str
    data: bytes
    digest: str | None
    size: int
    expired: bool = False
    created: float = field(default_factory=time.time)


@dataclass(eq=False)
class Run:
    id: int
    workflow: str
    title: str
    inputs: dict = field(default_factory=dict)
    branch: str = "main"
    status: str = "queued"
    conclusion: str | None = None
    attempt: int = 1
    created: float = field(default_factory=time.time)
    attempt_started: float = field(default_factory=time.time)
    # Until these times the run is in no list, and its id answers 404.
    listed_at: float = 0
    known_at: float = 0
    artifacts: list = field(default_factory=list)
    # (name, conclusion)
    steps: list = field(default_factory=list)
    log: str = ""
    has_job: bool = True
    # Which of "cancel" and "force-cancel" were asked for, and which of them stop it.
    cancel_requests: list = field(default_factory=list)
    obeys: tuple = ("cancel", "force-cancel")
    cancelled: threading.Event = field(default_factory=threading.Event)

    @property
    def job_id(self):
        return self.id + 40_000_000_000

    @property
    def config(self):
        return decode_payload(self.inputs["payload"])

    def start(self):
        self.status = "in_progress"

    def finish(self, conclusion="success"):
        self.conclusion = conclusion
        self.status = "completed"

    def rerun(self):
        self.attempt += 1
        self.attempt_started = time.time()
        self.status, self.conclusion = "in_progress", None

    def upload(self, name, content, *, old_uploader=False):
        """`content` is a dict of files to zip, or the stored bytes. Old uploaders give no digest and a wrong size."""
        data = upload_zip(content) if isinstance(content, dict) else content
        digest = None if old_uploader else "sha256:" + hashlib.sha256(data).hexdigest()
        artifact = Artifact(next(_artifact_ids), self, name, data, digest, len(data) + (4096 if old_uploader else 0))
        self.artifacts.append(artifact)
        return artifact
