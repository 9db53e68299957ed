"""The stand-in itself: its state, and what happens to a request before and after its route."""

import collections
import functools
import hashlib
import itertools
import math
import threading
import time
from dataclasses import dataclass

from . import shapes
from .app import App
from .routes import ROUTES, NotFoundError
from .runners import real_runner
from .state import Run, Workflow
from .storage import Storage
from .tls import server_context
from .web import Reply, Request, Server, error_reply, json_reply


@dataclass
class Call:
    # "" if no route has that path.
    route: str
    request: Request
    reply: Reply
    time: float


@dataclass
class Injection:
    route: str
    fault: object
    times: float


class StandIn:
    """Its attributes are there for tests to read and change. `prefix` is Enterprise Server's "/api/v3"."""

    token = "ghp_stand_in_personal_token"
    job_token = "ghs_stand_in_job_token"

    def __init__(self, folder, runner=real_runner, *, tls=False, certified_host="localhost", prefix=""):
        self.folder = folder / "stand-in"
        self.folder.mkdir(parents=True)
        self.runner = runner

        self.repo = "acme/kernels"
        self.former_names = []
        self.is_private = False
        self.default_branch = "trunk"
        self.branches = []
        self.workflows = {f"{name.lower()}_workflow.yml": Workflow(f"{name} Job") for name in ("NVIDIA", "AMD", "CPU")}
        # Self-hosted, each as {"labels": [...], "status": "online", "busy": False}.
        self.runners = []
        self.runs = []
        self.blobs = {}
        self.secrets = {}

        # What becomes of return_run_details: "given", "ignored" or "refused".
        self.run_details = "given"
        # Called with each dispatched run before anyone can see it.
        self.on_dispatch = lambda _run: None

        self.tokens = {self.token, self.job_token}
        # Permissions that no token has, such as "actions=write".
        self.denied = set()
        self.app = None
        # By token: the calls left this hour, and when they are refilled.
        self.remaining = collections.defaultdict(lambda: 5000)
        self.reset_at = collections.defaultdict(lambda: time.time() + 3600)

        self.calls = []
        self._injections = []
        self._lock = threading.RLock()
        self._run_ids = itertools.count(20_000_000_001)
        self._threads = []

        self.ca_file = self.folder / "ca.pem" if tls else None
        context = server_context(self.ca_file, certified_host) if tls else None
        self._prefix = prefix
        self.storage = Storage(self._with_faults, context)
        # Under TLS one origin goes by name and the other by address, so both kinds of certificate check are used.
        self.api = Server(self._answer, context, "localhost" if tls else "127.0.0.1")
        self.api_url = self.api.url + prefix
        self.env = {"GITHUB_API_URL": self.api_url, "GITHUB_REPO": self.repo, "GITHUB_TOKEN": self.token}
        if tls:
            self.env["KERNELPAD_CA_FILE"] = str(self.ca_file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        for run in self.runs:
            run.cancelled.set()
        for thread in self._threads:
            thread.join()
        self.storage.server.close()

    @property
    def html_url(self):
        return f"https://github.test/{self.repo}"

    @property
    def repo_api_url(self):
        return f"{self.api_url}/repos/{self.repo}"

    def inject(self, route, fault, times=1):
        """`route` is a function's name in routes.py, "storage", or "*" for the whole API. None means every time."""
        self._injections.append(Injection(route, fault, math.inf if times is None else times))

    def clear_faults(self):
        self._injections = []

    def calls_to(self, route):
        return [call for call in self.calls if call.route == route]

    @property
    def counted(self):
        """The calls that GitHub would count against the hourly limit."""
        return [call for call in self.calls if call.reply.status != 304]

    def rename(self, name):
        self.former_names.append(self.repo)
        self.repo = name

    def install_app(self, token_life=3600):
        self.app = App(self.folder / "app.pem", token_life)
        return self.app

    def add_run(self, artifacts=None, *, status="completed", conclusion="success", **fields):
        """A run that nobody dispatched. `artifacts` maps names to what Run.upload takes."""
        run = Run(next(self._run_ids), "cpu_workflow.yml", "An earlier run", branch=self.default_branch, **fields)
        run.status, run.conclusion = status, conclusion if status == "completed" else None
        for name, content in (artifacts or {}).items():
            run.upload(name, content)
        self.runs.append(run)
        return run

    def start_run(self, workflow, branch, inputs):
        run = Run(
            next(self._run_ids), workflow, f"{self.workflows[workflow].name} - {inputs['run_id']}", inputs, branch
        )
        self.on_dispatch(run)
        self.runs.append(run)
        self._threads.append(threading.Thread(target=self.runner, args=(self, run), daemon=True))
        self._threads[-1].start()
        return run

    def known_runs(self):
        now = time.time()
        return [run for run in self.runs if run.known_at <= now]

    def listed_runs(self):
        now = time.time()
        return [run for run in reversed(self.runs) if run.listed_at <= now]

    def all_artifacts(self):
        return sorted((item for run in self.runs for item in run.artifacts), key=lambda item: -item.id)

    def _with_faults(self, route, request, honest):
        """Of several faults for one route, each takes its turns in the order they were injected."""
        with self._lock:
            names = (route,) if route == "storage" else (route, "*")
            injection = next((each for each in self._injections if each.route in names and each.times > 0), None)
            if injection:
                injection.times -= 1
        return injection.fault(request, honest) if injection else honest()

    def _answer(self, request):
        path = request.path.removeprefix(self._prefix) if request.path.startswith(self._prefix) else ""
        by_id = f"/repositories/{shapes.REPOSITORY_ID}"
        path = f"/repos/{self.repo}{path.removeprefix(by_id)}" if path.startswith(by_id) else path
        route = next((each for each in ROUTES if each.match(request.method, path) is not None), None)
        name = route.name if route else ""
        arrived = time.time()
        reply = self._with_faults(name, request, functools.partial(self._serve, route, path, request))
        self.calls.append(Call(name, request, reply, arrived))
        return reply

    def _serve(self, route, path, request):
        with self._lock:
            token = request.token
            if not request.headers.get("User-Agent"):
                return error_reply(403, "Request forbidden by administrative rules")
            if not self._is_authentic(route, token):
                return error_reply(401, "Bad credentials")
            if time.time() >= self.reset_at[token]:
                self.remaining.pop(token, None)
                del self.reset_at[token]
            if self.remaining[token] == 0:
                reply = error_reply(403, "API rate limit exceeded for user ID 7.")
            else:
                reply = self._conditional(request, self._route(route, path, request))
                self.remaining[token] -= reply.status != 304
            reply.headers["X-RateLimit-Remaining"] = self.remaining[token]
            reply.headers["X-RateLimit-Reset"] = math.ceil(self.reset_at[token])
            return reply

    def _is_authentic(self, route, token):
        if route and route.permission == "jwt":
            return self.app is not None and self.app.signed(token)
        return token in self.tokens or (self.app is not None and time.time() < self.app.tokens.get(token, 0))

    def _route(self, route, path, request):
        if not route:
            return error_reply(404, "Not Found")
        arguments = route.match(request.method, path)
        repo = f"{arguments.pop('owner')}/{arguments.pop('repo')}" if "owner" in arguments else self.repo
        if repo in self.former_names:
            target = f"{self.api_url}/repositories/{shapes.REPOSITORY_ID}{path.removeprefix('/repos/' + repo)}"
            query = "&".join(f"{name}={value}" for name, value in request.query.items())
            location = {"Location": f"{target}?{query}" if query else target}
            return json_reply(301 if request.method == "GET" else 307, {"message": "Moved Permanently"}, location)
        if route.permission in self.denied:
            accepted = {"X-Accepted-GitHub-Permissions": route.permission}
            return error_reply(403, "Resource not accessible by personal access token", accepted)
        try:
            return route.handler(self, request, **arguments) if repo == self.repo else error_reply(404, "Not Found")
        except NotFoundError:
            return error_reply(404, "Not Found")

    @staticmethod
    def _conditional(request, reply):
        if request.method != "GET" or reply.status != 200:
            return reply
        # An ETag is good only with the token that received it.
        etag = f'W/"{hashlib.sha1(request.token.encode() + reply.body).hexdigest()}"'
        if request.headers.get("If-None-Match") == etag:
            return Reply(304, headers={"ETag": etag})
        reply.headers["ETag"] = etag
        return reply
