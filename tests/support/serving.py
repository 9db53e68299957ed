"""The real `kernelpad serve` on loopback, for tests and benchmarks.

with Service(tmp_path, "--allow-local", env=github.env) as service:
    job = service.wait(service.submit())
"""

import contextlib
import copy
import http.client
import json
import subprocess
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from urllib.parse import urlsplit

from launching import scripted_config, wait_until
from support import KERNELPAD, clean_environment, missing


@dataclass
class Answer:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def refusal(answer, status):
    """Checks that it is a problem document of that status, and gives its words."""
    assert (answer.status, answer.headers["Content-Type"]) == (status, "application/problem+json"), answer.body
    assert answer.json["status"] == status
    return f"{answer.json['detail']}; {answer.json.get('hint')}"


def parse_events(text):
    """(id, data) for each server-sent event."""
    blocks = (dict(line.split(": ", 1) for line in block.splitlines()) for block in text.split("\n\n"))
    return [(int(block["id"]), json.loads(block["data"])) for block in blocks if "data" in block]


class Service:
    """It sends every job to GitHub at once, unless the test says otherwise."""

    token = "the-services-api-token"
    token_id = None

    def __init__(self, folder, *flags, env=None, data=None):
        self.folder = folder
        self.data = data or folder / "data"
        # The last of a flag counts.
        self.flags = ["--dispatch-rate", 0, "--runs-ahead", 0, *flags]
        self.variables = {"KERNELPAD_API_TOKEN": self.token, **(env or {})}
        # Words before the binary's name.
        self.prefix = []
        self.url = "http://127.0.0.1:0"
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        if failure:
            print(self.log[-6000:])
            self.kill()
        elif self.process.returncode is None:
            assert self.stop() == 0, self.log[-6000:]

    @property
    def env(self):
        """For its clients."""
        return {"KERNELPAD_API_TOKEN": self.token}

    @property
    def log(self):
        return (self.folder / "service.log").read_text(errors="replace")

    def start(self):
        """Again on the same port, after kill() or stop()."""
        argv = [*self.prefix, KERNELPAD, "serve", "--data", self.data, "--listen", urlsplit(self.url).netloc]
        with (self.folder / "service.log").open("a") as log:
            self.process = subprocess.Popen(
                [str(word) for word in (*argv, *self.flags)],
                cwd=self.folder,
                env=clean_environment(self.folder / "home", **self.variables),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with self.process.stdout as out:
            url = out.readline().strip()
        assert url, self.log
        self.url = url

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(timeout=120)

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120)

    def request(self, method, path, body=None, headers=None):
        """`path` may be a whole URL of the service. A dict goes as JSON. A header set to None is left out."""
        path = path.removeprefix(self.url)
        assert path.startswith("/"), path
        headers = {**({"Authorization": f"Bearer {self.token}"} if path.startswith("/v1") else {}), **(headers or {})}
        connection = self.connect()
        try:
            sent = {name: value for name, value in headers.items() if value is not None}
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, sent)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path):
        answer = self.request("GET", path)
        assert answer.status == 200, answer.body
        return answer.json

    def submit(self, config=None, *, key=None, **fields):
        body = {"config": config or scripted_config(), **({} if fields.get("local") else {"gpu": "CPU"}), **fields}
        answer = self.request("POST", "/v1/jobs", body, {"Idempotency-Key": key})
        assert answer.status == 202, answer.body
        return answer.json

    def as_user(self, user: str, role: str = "submit") -> "Service":
        """The same service, reached with a new token."""
        issued = self.request("POST", "/v1/tokens", {"user": user, "role": role})
        assert issued.status == 201, issued.body
        other = copy.copy(self)
        other.token, other.token_id = issued.json["token"], issued.json["id"]
        return other

    def job(self, job):
        return self.get(f"/v1/jobs/{job['id']}")

    def wait(self, job, state="finished"):
        wait_until(lambda: self.job(job)["state"] in (state, "finished"))
        return self.job(job)


@contextlib.contextmanager
def small_disk(folder):
    """Mounts room for 4 MiB and 100 files. Gives the words that run a command there, and the way in from here."""
    folder.mkdir()
    script = 'mount -t tmpfs -o size=4m,nr_inodes=100 tmpfs "$0" && echo mounted && exec cat'
    with subprocess.Popen(
        ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        if not holder.stdout.readline():
            missing("user namespaces are not allowed here")
        enter = ["nsenter", "--target", holder.pid, "--user", "--mount", "--preserve-credentials"]
        yield enter, Path(f"/proc/{holder.pid}/root{folder}")
