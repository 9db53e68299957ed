"""The API's endpoints. A route is known by its function's name, to StandIn.inject and in StandIn.calls."""

import base64
import hashlib
import re
from dataclasses import dataclass

from . import shapes
from .web import Reply, error_reply, json_reply

REPO = "/repos/{owner}/{repo}"


@dataclass
class Route:
    name: str
    method: str
    # As the OpenAPI description writes it.
    template: str
    # What a fine-grained token needs; "jwt" for an App's own endpoints.
    permission: str
    handler: object

    def match(self, method, path):
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", self.template.replace("{ref}", "(?P<ref>.+)"))
        found = re.fullmatch(pattern, path)
        return found.groupdict() if found and method == self.method else None


ROUTES = []


class NotFoundError(Exception):
    pass


def route(method, template, permission="actions=read"):
    def register(handler):
        ROUTES.append(Route(handler.__name__, method, template, permission, handler))
        return handler

    return register


def _one(items):
    for item in items:
        return item
    raise NotFoundError


def _run(github, run_id):
    return _one(run for run in github.known_runs() if str(run.id) == run_id)


def _page(github, request, key, items, shape):
    size = min(int(request.query.get("per_page", 30)), 100)
    number = int(request.query.get("page", 1))
    headers = {}
    if number * size < len(items):
        headers["Link"] = f'<{github.api.url}{request.path}?per_page={size}&page={number + 1}>; rel="next"'
    shown = [shape(github, item) for item in items[(number - 1) * size : number * size]]
    return json_reply(200, {"total_count": len(items), key: shown}, headers)


def _artifact_page(github, request, items):
    named = [item for item in items if request.query.get("name", item.name) == item.name]
    return _page(github, request, "artifacts", named, shapes.artifact)


@route("GET", REPO, "metadata=read")
def repository(github, _request):
    return json_reply(200, shapes.repository(github))


@route("GET", REPO + "/actions/workflows/{workflow_id}")
def workflow(github, _request, workflow_id):
    files = (file for file in github.workflows if workflow_id in (file, str(shapes.WORKFLOW_ID)))
    return json_reply(200, shapes.workflow(github, _one(files)))


@route("GET", REPO + "/git/ref/{ref}", "contents=read")
def reference(github, _request, ref):
    names = (f"heads/{branch}" for branch in (github.default_branch, *github.branches))
    return json_reply(200, shapes.reference(github, _one(name for name in names if name == ref)))


def _dispatch_problem(github, definition, body):
    inputs = body.get("inputs", {})
    if "return_run_details" in body and github.run_details == "refused":
        return 'Invalid request.\n\n"return_run_details" is not a permitted key.'
    if body["ref"].removeprefix("refs/heads/") not in (github.default_branch, *github.branches):
        return f"No ref found for: {body['ref']}"
    if definition.state != "active":
        return "Cannot trigger a 'workflow_dispatch' on a disabled workflow"
    if unexpected := [name for name in inputs if name not in definition.inputs]:
        return "Unexpected inputs provided: " + str(unexpected).replace("'", '"')
    if absent := [name for name in ("run_id", "payload") if name not in inputs]:
        return f"Required input '{absent[0]}' not provided"
    if sum(len(value) for value in inputs.values()) > 65535:
        return "inputs are too large."
    return None


@route("POST", REPO + "/actions/workflows/{workflow_id}/dispatches", "actions=write")
def dispatch(github, request, workflow_id):
    body = request.json
    definition = _one(value for file, value in github.workflows.items() if file == workflow_id)
    if problem := _dispatch_problem(github, definition, body):
        return error_reply(422, problem)
    run = github.start_run(workflow_id, body["ref"], body["inputs"])
    if not body.get("return_run_details") or github.run_details != "given":
        return Reply(204)
    links = shapes.run_links(github, run)
    return json_reply(200, {"workflow_run_id": run.id, "run_url": links["url"], "html_url": links["html_url"]})


@route("GET", REPO + "/actions/runs")
def runs(github, request):
    # A filtered list comes from a search index, which here is always stale.
    is_filtered = request.query.keys() - {"per_page", "page", "exclude_pull_requests"}
    return _page(github, request, "workflow_runs", [] if is_filtered else github.listed_runs(), shapes.workflow_run)


@route("GET", REPO + "/actions/runs/{run_id}")
def run(github, _request, run_id):
    return json_reply(200, shapes.workflow_run(github, _run(github, run_id)))


def _stop(target, how):
    target.cancel_requests.append(how)
    if target.status == "completed":
        return error_reply(409, "Cannot cancel a workflow run that is completed.")
    if how in target.obeys:
        target.cancelled.set()
    return json_reply(202, {})


@route("POST", REPO + "/actions/runs/{run_id}/cancel", "actions=write")
def cancel(github, _request, run_id):
    return _stop(_run(github, run_id), "cancel")


@route("POST", REPO + "/actions/runs/{run_id}/force-cancel", "actions=write")
def force_cancel(github, _request, run_id):
    return _stop(_run(github, run_id), "force-cancel")


@route("GET", REPO + "/actions/runs/{run_id}/jobs")
def jobs(github, request, run_id):
    target = _run(github, run_id)
    return _page(github, request, "jobs", [target] if target.has_job else [], shapes.job)


@route("GET", REPO + "/check-runs/{check_run_id}/annotations", "checks=read")
def annotations(github, _request, check_run_id):
    _one(each for each in github.known_runs() if str(each.job_id) == check_run_id)
    return json_reply(200, [])


@route("GET", REPO + "/actions/jobs/{job_id}/logs")
def log(github, _request, job_id):
    target = _one(each for each in github.known_runs() if str(each.job_id) == job_id)
    text = "\ufeff" + "".join(f"2026-01-20T07:59:00.1234567Z {line}\n" for line in target.log.splitlines())
    return Reply(302, headers={"Location": github.storage.link(text.encode())})


@route("GET", REPO + "/actions/runs/{run_id}/artifacts")
def run_artifacts(github, request, run_id):
    # Oldest first, as has been seen, so that taking the first of a name is wrong.
    return _artifact_page(github, request, _run(github, run_id).artifacts)


@route("GET", REPO + "/actions/artifacts")
def artifacts(github, request):
    return _artifact_page(github, request, github.all_artifacts())


@route("GET", REPO + "/actions/artifacts/{artifact_id}/{archive_format}")
def artifact_link(github, request, artifact_id, archive_format):
    wanted = int(artifact_id) if archive_format == "zip" else None
    item = _one(each for run in github.runs for each in run.artifacts if each.id == wanted)
    if request.headers.get("Accept") == "application/octet-stream":
        return error_reply(415, "Unsupported 'Accept' header")
    if item.expired:
        return error_reply(410, "Artifact has expired")
    return Reply(302, headers={"Location": github.storage.link(item.data)})


@route("GET", REPO + "/actions/runners", "administration=read")
def runners(github, request):
    numbered = list(enumerate(github.runners, 1))
    return _page(github, request, "runners", numbered, lambda _, entry: shapes.runner(entry[0], **entry[1]))


@route("GET", REPO + "/actions/secrets/{secret_name}", "secrets=read")
def secret(github, _request, secret_name):
    name = _one(each for each in github.secrets if each == secret_name)
    return json_reply(200, {"name": name, "created_at": "2026-01-20T07:59:00Z", "updated_at": "2026-01-20T07:59:00Z"})


@route("POST", REPO + "/git/blobs", "contents=write")
def create_blob(github, request):
    body = request.json
    data = base64.b64decode(body["content"]) if body.get("encoding") == "base64" else body["content"].encode()
    sha = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
    github.blobs[sha] = data
    return json_reply(201, {"sha": sha, "url": f"{github.repo_api_url}/git/blobs/{sha}"})


@route("GET", REPO + "/git/blobs/{file_sha}", "contents=read")
def blob(github, _request, file_sha):
    data = _one(value for sha, value in github.blobs.items() if sha == file_sha)
    identity = {"sha": file_sha, "node_id": "B_1", "url": f"{github.repo_api_url}/git/blobs/{file_sha}"}
    content = base64.encodebytes(data).decode()
    return json_reply(200, {**identity, "size": len(data), "encoding": "base64", "content": content})


@route("GET", REPO + "/installation", "jwt")
def installation(github, _request):
    return json_reply(200, shapes.installation(github))


@route("POST", "/app/installations/{installation_id}/access_tokens", "jwt")
def app_token(github, _request, installation_id):
    _one(known for known in ["99"] if known == installation_id)
    token = github.app.mint()
    return json_reply(201, {"token": token, "expires_at": shapes.timestamp(github.app.tokens[token])})
