"""Runs workflows with act, on this machine and in a network of its own that has only a loopback."""

import json
import os
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, clean_environment, need_program, need_tool, run_program

ACTIONS = Path(__file__).parent / "actions"
PINS = {
    "checkout": "9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0",
    "upload-artifact": "043fb46d1a93c77aae656e7c1c64a875d1fc6a0a",
    "download-artifact": "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c",
    "cache": "55cc8345863c7cc4c66a329aec7e433d2d1c52a9",
}
TOKEN = "ghs_the_jobs_own_token"
REPOSITORY = "acme/kernels"
RUN_ID = 9876543210


@dataclass
class WorkflowRun:
    succeeded: bool
    log: str
    summary: str
    # The messages of the ::error:: and ::warning:: commands that took effect.
    annotations: list
    # What the stand-ins for GitHub's own actions did, in order.
    journal: list
    artifacts: Path

    def zip_path(self, name):
        return self.artifacts / name / f"{name}.zip"

    def files(self, name):
        with zipfile.ZipFile(self.zip_path(name)) as archive:
            return {member: archive.read(member) for member in archive.namelist()}

    @property
    def result(self):
        return json.loads(self.files("run-result")["result.json"])

    @property
    def records(self):
        files = self.files("benchmark-records")
        (name,) = (name for name in files if name.endswith(".json") and "/" not in name)
        return json.loads(files[name])


class Act:
    """A repository in `folder`, and a runner machine whose PATH has the programs given to install()."""

    def __init__(self, folder):
        self.act = need_tool("lint/bin/act")
        self.node_modules = need_tool("node/node_modules")
        need_program("node")
        self.folder = folder
        self.repository = folder / "repository"
        self.other_repositories = folder / "repositories"
        self.cache = folder / "cache"
        self.bin = folder / "bin"
        self.runs = 0
        self.bin.mkdir()
        shutil.copytree(ROOT / ".github", self.repository / ".github")
        self.git("init", "-q", "-b", "main")
        self.git("-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Start", "--allow-empty")
        self.head_sha = self.git("rev-parse", "HEAD").strip()

    def git(self, *arguments):
        return run_program(["git", *arguments], cwd=self.repository, env=self.environment(), expect=0).stdout

    def install(self, *programs):
        for program in programs:
            (self.bin / program.name).symlink_to(program)

    def environment(self):
        # Without any kernelpad that the developer has installed.
        path = [x for x in os.environ["PATH"].split(":") if not shutil.which("kernelpad-runner", path=x)]
        return clean_environment(
            self.folder / "home", PATH=":".join([str(self.bin), *path]), ACT_DISABLE_VERSION_CHECK=1
        )

    def run(
        self,
        workflow,
        inputs=None,
        *,
        tag=None,
        label="ubuntu-24.04",
        variables=None,
        launcher=(),
        key=None,
        pull_request=None,
        actor="ada",
    ):
        """A dispatch with `inputs`, the push of `tag` or a `pull_request`. `launcher` starts act, in its network."""
        self.runs += 1
        scratch = self.folder / f"run-{self.runs}"
        scratch.mkdir()
        event, details = ("push", {"ref": f"refs/tags/{tag}"}) if tag else ("workflow_dispatch", {"inputs": inputs})
        if pull_request:
            event, details = "pull_request", {"pull_request": pull_request}
        (scratch / "event.json").write_text(json.dumps(details))
        (scratch / "journal").touch()
        variables = {
            "GITHUB_RUN_ID": RUN_ID,
            "GITHUB_REPOSITORY": REPOSITORY,
            "NODE_PATH": self.node_modules,
            "STANDIN_JOURNAL": scratch / "journal",
            "STANDIN_CACHE": self.cache,
            "STANDIN_REPOSITORIES": self.other_repositories,
            **(variables or {}),
        }
        argv = [
            *(need_program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"),
            # With a terminal, act may drop the last lines of a step that fails. Without one it uses pipes, like GitHub.
            *("--dev-bind", "/dev/null", "/dev/ptmx", *launcher),
            *(self.act, event, "--json", "--actor", actor, "-W", f".github/workflows/{workflow}"),
            *("-e", scratch / "event.json", "-P", f"{label}=-self-hosted", "-s", f"GITHUB_TOKEN={TOKEN}"),
            *(("-s", f"KERNELPAD_KEY={key}") if key else ()),
            *("--github-instance", "github.localhost", "--container-daemon-socket", "-", "--action-offline-mode"),
            *("--no-cache-server", "--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"),
            *("--artifact-server-path", scratch / "artifacts"),
            *(f"--local-repository=actions/{name}@{pin}={ACTIONS / name}" for name, pin in PINS.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]
        done = run_program(argv, cwd=self.repository, env=self.environment())

        entries = [json.loads(line) for line in (done.stdout + done.stderr).splitlines() if line.startswith("{")]
        log = "\n".join(entry["msg"].rstrip("\n") for entry in entries)
        # act skips a job whose label it does not know, and exits 0. A pull request's job may be skipped on purpose.
        assert pull_request or any("jobResult" in entry for entry in entries), (
            f"no job ran\n{done.stdout}\n{done.stderr}"
        )
        return WorkflowRun(
            succeeded=done.returncode == 0,
            log=log,
            # act repeats a step's summary for each action around it.
            summary="".join(dict.fromkeys(entry["content"] for entry in entries if entry.get("command") == "summary")),
            annotations=[entry["arg"] for entry in entries if entry.get("command") in ("error", "warning")],
            journal=(scratch / "journal").read_text().splitlines(),
            artifacts=scratch / "artifacts" / str(RUN_ID),
        )
