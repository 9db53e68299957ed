"""Holds the stand-in, and what the launcher sends to it, against GitHub's OpenAPI description."""

import json
import urllib.request

import jsonschema
import pytest
from launching import job_arguments
from serving import Service
from standin import StandIn, scripted
from standin.routes import ROUTES
from support import need_tool


class Description:
    def __init__(self):
        self.document = json.loads(
            need_tool("node/node_modules/@octokit/openapi/generated/api.github.com.json").read_text()
        )

    def resolved(self, node):
        while "$ref" in node:
            _, *path = node["$ref"].split("/")
            node = self.document
            for key in path:
                node = node[key]
        return node

    def as_json_schema(self, node):
        """OpenAPI 3.0 says `nullable`. A member that it does not describe counts as an error here."""
        node = dict(self.resolved(node))
        if "properties" in node:
            node["properties"] = {name: self.as_json_schema(item) for name, item in node["properties"].items()}
            node.setdefault("additionalProperties", False)
        if "items" in node:
            node["items"] = self.as_json_schema(node["items"])
        for key in node.keys() & {"anyOf", "oneOf", "allOf"}:
            node[key] = [self.as_json_schema(item) for item in node[key]]
        return {"anyOf": [{"type": "null"}, node]} if node.get("nullable") else node

    def check_body(self, holder, body):
        schema = self.resolved(holder)["content"]["application/json"]["schema"]
        jsonschema.Draft4Validator(self.as_json_schema(schema)).validate(json.loads(body))

    def check(self, call):
        route = next(route for route in ROUTES if route.name == call.route)
        operation = self.document["paths"][route.template][route.method.lower()]
        assert call.request.query.keys() <= {self.resolved(item)["name"] for item in operation["parameters"]}
        if call.request.body:
            self.check_body(operation["requestBody"], call.request.body)
        response = operation["responses"][str(call.reply.status)]
        if call.reply.body:
            self.check_body(response, call.reply.body)
        else:
            assert "content" not in self.resolved(response)


@pytest.fixture(scope="module")
def description():
    return Description()


def use_every_route(kernelpad, github, tmp_path):
    def ask(path, method="GET"):
        headers = {"Authorization": f"Bearer {github.token}"}
        request = urllib.request.Request(f"{github.repo_api_url}/{path}", headers=headers, method=method)
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    noise = "".join(chr(0x4E00 + number * number % 20011) for number in range(10_000))
    large = job_arguments(tmp_path, sources={"eval.py": "", **{f"{n}.py": noise[n:] + noise[::-1] for n in range(4)}})
    kernelpad(*large, env=github.env | github.install_app().env, expect=0)
    github.run_details = "ignored"
    github.runner = scripted(running=2)
    with Service(tmp_path, env=github.env) as service:
        for job in [service.submit() for _ in range(8)]:
            service.wait(job)
    kernelpad("watch", github.add_run(conclusion="failure", steps=[("Build", "failure")]).id, env=github.env, expect=3)

    github.runners = [{"labels": ["self-hosted", "gpu"]}]
    for path in ["actions/runners", "actions/workflows/cpu_workflow.yml", f"git/blobs/{next(iter(github.blobs))}"]:
        ask(path)
    ask("git/ref/heads/trunk")
    github.secrets["KERNELPAD_KEY"] = "none"
    ask("actions/secrets/KERNELPAD_KEY")
    ask(f"check-runs/{github.runs[0].job_id}/annotations")
    for verb in ["cancel", "force-cancel"]:
        ask(f"actions/runs/{github.add_run(status='queued').id}/{verb}", "POST")


def test_every_route_keeps_to_the_description(kernelpad, description, tmp_path):
    with StandIn(tmp_path, scripted()) as github:
        use_every_route(kernelpad, github, tmp_path)
    assert {call.route for call in github.counted} == {route.name for route in ROUTES}
    for call in github.counted:
        description.check(call)


@pytest.mark.parametrize("change", [{"id": "7"}, {"invented": 1}, {"html_url": None}])
def test_the_check_notices_drift(kernelpad, description, tmp_path, change):
    with StandIn(tmp_path) as github:
        kernelpad("artifacts", github.add_run().id, env=github.env, expect=0)
    [call] = github.calls_to("run")
    call.reply.body = json.dumps(json.loads(call.reply.body) | change)
    with pytest.raises(jsonschema.ValidationError):
        description.check(call)
