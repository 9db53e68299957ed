"""Starts the real kernelbot and its database, and submits to it as its users do."""

import base64
import contextlib
import http.client
import io
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from launching import wait_until
from support import ROOT, TOOLS, clean_environment, run_program


def checkout(variable):
    """A checkout is another project's and no script installs it, so this skips under `scripts/test --all` too."""
    if not os.environ.get(variable):
        pytest.skip("KERNELBOT and REFERENCE_KERNELS must name checkouts of gpu-mode's repositories")
    folder = Path(os.environ[variable]).resolve()
    inside = {"KERNELBOT": "src/libkernelbot", "REFERENCE_KERNELS": "problems"}[variable]
    assert (folder / inside).is_dir(), f"{variable} names a folder that has no {inside}"
    return folder


def peer_tool(path):
    assert (TOOLS / path).exists(), f"{path} is not in the tools folder; run scripts/install-tools --peers"
    return TOOLS / path


@contextlib.contextmanager
def postgres():
    """Starts a server with a Unix socket and no port, and gives the variables that lead to it."""
    initdb = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    assert initdb, "PostgreSQL is not installed; run scripts/install-tools --peers"
    # PostgreSQL refuses to run as root. Pytest's folders are closed to other users, and too long for a socket.
    account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="kernelbot-db-") as folder:
        if account:
            shutil.chown(folder, "nobody")
        options = {"cwd": folder, "env": clean_environment(folder), **account}
        run_program([initdb, "--no-sync", "--auth=trust", "--username=bot", "data"], expect=0, **options)
        argv = [
            Path(initdb).with_name("postgres"),
            "-D",
            "data",
            "-F",
            "-k",
            folder,
            "--listen_addresses=",
            "--log_min_messages=error",
        ]
        with subprocess.Popen(argv, **options) as server:
            try:
                ready = [Path(initdb).with_name("pg_isready"), "--host", folder, "--username=bot", "--dbname=postgres"]
                wait_until(lambda: server.poll() is not None or run_program(ready, **options).returncode == 0)
                assert server.poll() is None
                yield {"PGHOST": folder, "DATABASE_URL": "postgresql://bot@/postgres"}
            finally:
                server.send_signal(signal.SIGINT)


def write_task(config, folder):
    """Writes a job that runner_support made as a task's folder."""
    folder.mkdir()
    files = []
    for name, text in config["sources"].items():
        (folder / name).write_text(text)
        files.append({"name": name, "source": "@SUBMISSION@" if name.startswith("submission.") else name})
    build = {"main": config["main"]} if config["lang"] == "py" else {"sources": list(config["sources"])}
    task = {key: config[key] for key in ("lang", "tests", "benchmarks")}
    (folder / "task.yml").write_text(yaml.safe_dump({**task, "files": files, "config": build, "description": "A test"}))
    return folder


@dataclass
class DiscordMessages:
    """Holds what a user saw in Discord after one command."""

    progress: str
    thread: str
    replies: str
    files: dict

    def attachments(self):
        return [zipfile.ZipFile(io.BytesIO(base64.b64decode(content))) for content in self.files.values()]


class Bot:
    def __init__(self, folder, launcher, variables):
        source = checkout("KERNELBOT") / "src"
        environment = clean_environment(
            folder / "home",
            PYTHONPATH=f"{source}:{source / 'kernelbot'}:{ROOT / 'launcher' / 'python'}",
            KERNELBOT=source.parent,
            # A checkout's .env may lead to a bot's real accounts.
            PYTHON_DOTENV_DISABLED=1,
            DISABLE_SSL=1,
            **variables,
        )
        self._log = folder / "bot.log"
        argv = [peer_tool("kernelbot/bin/python"), "-B", Path(__file__).with_name("bot_process.py"), launcher]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                argv, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
            )
        with self.process.stdout as out:
            self._address = out.readline().strip().removeprefix("http://")
        assert self._address, self.log

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def _request(self, path, body=None, content_type="application/json"):
        with contextlib.closing(http.client.HTTPConnection(self._address, timeout=600)) as connection:
            headers = {"Content-Type": content_type, "X-Popcorn-Cli-Id": "ada"}
            connection.request("POST" if body else "GET", path, body and body.encode(), headers)
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status < 300, f"{text}\n{self.log[-4000:]}"
        return text

    def get(self, path):
        return json.loads(self._request(path))

    def _upload(self, path, code):
        part = 'Content-Disposition: form-data; name="file"; filename="submission.py"'
        body = f"--boundary\r\n{part}\r\n\r\n{code}\r\n--boundary--\r\n"
        return self._request(path, body, "multipart/form-data; boundary=boundary")

    def add_leaderboard(self, task):
        name = f"{task.name}-{uuid.uuid4().hex[:8]}"
        self._request(
            "/test/leaderboards",
            json.dumps({"name": name, "folder": str(task), "gpus": ["NVIDIA", "B200_Nebius", "MI300"]}),
        )
        return name

    def discord(self, leaderboard, mode, code, gpu="NVIDIA"):
        command = {"leaderboard": leaderboard, "mode": mode, "code": code, "gpu": gpu}
        shown = json.loads(self._request("/test/discord", json.dumps(command)))
        assert "unexpected error" not in str(shown["replies"]), self.log[-4000:]
        return DiscordMessages(
            shown["progress"][-1], "\n".join(shown["thread"]), "\n".join(shown["replies"]), shown["files"]
        )

    def stream(self, leaderboard, mode, code, gpu="NVIDIA"):
        """Submits through the API's route that streams events until the job ends, and gives the last event."""
        return json.loads(self._upload(f"/{leaderboard}/{gpu}/{mode}", code).rpartition("\ndata: ")[2])

    def enqueue(self, leaderboard, mode, code, gpu="NVIDIA"):
        return json.loads(self._upload(f"/submission/{leaderboard}/{gpu}/{mode}", code))["details"]["id"]

    def poll(self, submission):
        while (seen := self.get(f"/user/submissions/{submission}"))["job"]["status"] in ("pending", "running"):
            time.sleep(0.3)
        return seen

    def stored_runs(self, leaderboard):
        """Gives the database's rows for the newest submission."""
        return self.get(f"/test/newest/{leaderboard}")["runs"]

    def ranking(self, leaderboard, gpu="NVIDIA"):
        return self.get(f"/submissions/{leaderboard}/{gpu}")


def outcomes(runs):
    return {(run["mode"], "secret" if run["secret"] else "public"): run["passed"] for run in runs}


RANKED_PASS = {(mode, who): True for mode in ("test", "benchmark", "leaderboard") for who in ("public", "secret")}
