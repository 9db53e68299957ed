"""The OpenAPI document against the real service's replies."""

import copy
import hashlib
import hmac
import json
import re

import jsonschema
import pytest
from launching import example_config, scripted_config, wait_until
from runner_support import python_job
from serving import Service, small_disk
from standin import StandIn, faults, real_runner, scripted
from stored_results import timed_result
from support import ROOT

DOCUMENT = json.loads((ROOT / "launcher/service/web/openapi.json").read_text())
OPERATIONS = {
    operation["operationId"]: (method.upper(), path, operation)
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
}
SECRET = "webhook-secret"


def closed(schema):
    """The document allows further keys, for later releases' sake. Today's replies must have none."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    strictness = {"additionalProperties": False} if "properties" in schema else {}
    return strictness | {key: closed(value) for key, value in schema.items()}


def resolved(part):
    return DOCUMENT["components"][part["$ref"].split("/")[2]][part["$ref"].split("/")[3]] if "$ref" in part else part


def validate(value, schema):
    formats = jsonschema.FormatChecker(["uuid"])
    for name, pattern in {"date-time": r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)", "uri": r"https?://\S+"}.items():
        formats.checks(name)(lambda text, pattern=pattern: not isinstance(text, str) or re.fullmatch(pattern, text))
    whole = closed({**schema, "components": DOCUMENT["components"]})
    jsonschema.Draft202012Validator(whole, format_checker=formats).validate(value)


def check_reply(name, answer):
    responses = OPERATIONS[name][2]["responses"]
    assert str(answer.status) in responses, f"{name} answered {answer.status}: {answer.body[:500]}"
    response = resolved(responses[str(answer.status)])
    for header, description in response.get("headers", {}).items():
        validate(answer.headers.get(header), description["schema"])
    if "content" not in response:
        assert not answer.body
        return
    kind = answer.headers["Content-Type"].partition(";")[0]
    content = response["content"][kind]
    if kind.endswith("json"):
        validate(answer.json, content["schema"])
    elif kind == "text/event-stream":
        events = re.findall(r"^data: (.*)$", answer.body.decode(), re.M)
        assert events
        for data in events:
            validate(json.loads(data), content["x-data"])


class Tour:
    """Calls operations by their ids, with only the parameters that the document names, and checks each reply."""

    def __init__(self, service):
        self.service = service
        self.seen = set()

    def __call__(self, name, status, body=None, /, **arguments):
        method, path, operation = OPERATIONS[name]
        places = {each["name"]: each["in"] for each in map(resolved, operation.get("parameters", []))}
        arguments = {key if key in places else key.replace("_", "-"): value for key, value in arguments.items()}
        query = "&".join(f"{key}={value}" for key, value in arguments.items() if places.get(key) == "query")
        headers = {key: str(value) for key, value in arguments.items() if places.get(key, "header") == "header"}
        assert set(arguments) <= {*places, "Authorization", "If-None-Match"}
        if operation.get("security") == []:
            headers["Authorization"] = ""
        if isinstance(body, dict) and status < 300:
            validate(body, operation["requestBody"]["content"]["application/json"]["schema"])

        answer = self.service.request(method, path.format_map(arguments) + "?" * bool(query) + query, body, headers)
        assert answer.status == status, answer.body[:500]
        check_reply(name, answer)
        self.seen.add((name, status))
        return answer

    def finished(self, **submission):
        return self.service.wait(self("submitJob", 202, submission).json)


def token_of(url):
    return url.split("/s/")[1].split("/")[0]


def visit_jobs(call, github, jobs):
    for job in jobs:
        call("getJob", 200, id=job["id"])
        call("cancelJob", 200, id=job["id"])
        call("followJob", 200, id=job["id"])
        call("listJobArtifacts", 200, id=job["id"])
        for name in ("getPage", "getPageData", "followPageData"):
            call(name, 200, token=token_of(job["page_url"]))
    for name, key in {"followJob": {"id": job["id"]}, "followPageData": {"token": token_of(job["page_url"])}}.items():
        call(name, 204, **key, Last_Event_ID=1000)
        call(name, 400, **key, Last_Event_ID="last")

    github.runner = scripted(queued=None)
    submission = {"config": scripted_config(), "gpu": "CPU", "queue_timeout": 600, "run_timeout": 600}
    waiting = call("submitJob", 202, submission, Idempotency_Key="once").json
    call("submitJob", 422, {**submission, "user": "ada"}, Idempotency_Key="once")
    call("submitJob", 429, submission)
    call("submitJob", 400, {**submission, "gpu": "TPU"})
    call("getPageData", 200, token=token_of(waiting["page_url"]))
    cursor = call("listJobs", 200, limit=2, results="false").json["next_cursor"]
    assert call("listJobs", 200, cursor=cursor, state="finished", verdict="passed", gpu="CPU").json["jobs"]
    call("listJobs", 400, limit=0)
    call("listGpus", 200)
    call("listQueues", 200)
    call("getQueue", 200, gpu="MI300")
    call("forgetMachine", 204, name=call("listMachines", 200).json["machines"][0]["name"])
    call("cancelJobs", 400, match="part")
    assert call("cancelJobs", 202, user="nobody").json == {"cancelled": 0}
    call("deleteJob", 409, id=waiting["id"])
    call("cancelJob", 202, id=waiting["id"])
    call("getJob", 200, id=call.service.wait(waiting)["id"])
    call("deleteJob", 204, id=waiting["id"])


def visit_artifacts(call, github):
    """Each outcome with a run of its own, since the service remembers what it has read."""

    def upload(_github, run):
        run.upload("expired", {"a.txt": "a"}).expired = True
        run.upload("damaged", b"PK\3\4 and no more")
        scripted()(github, run)

    github.runner = upload
    job = call.finished(config=scripted_config(), gpu="CPU")
    unread = call.finished(config=scripted_config(), gpu="CPU")
    for kind, key in {"Job": {"id": job["id"]}, "Run": {"run": job["run"]["id"]}}.items():
        call(f"list{kind}Artifacts", 200, **key)
        for status, name in {200: "run-result", 404: "absent", 410: "expired", 502: "damaged"}.items():
            call(f"list{kind}Files", status, **key, name=name)
            call(f"get{kind}File", status, **key, name=name, path="result.json")
    for status, name in {200: "run-result", 404: "absent", 410: "expired"}.items():
        call("getJobZip", status, id=job["id"], name=name)
    call("listRunArtifacts", 400, run="latest")
    call("listRunFiles", 400, run="latest", name="a")
    call("getRunFile", 400, run="latest", name="a", path="b")

    github.inject("*", faults.answer(403, "Resource not accessible by personal access token"), times=None)
    call("listJobArtifacts", 502, id=unread["id"])
    call("getJobZip", 502, id=unread["id"], name="run-result")
    call("listRunArtifacts", 502, run=unread["run"]["id"])
    github.clear_faults()


def visit_links(call, profiled):
    stored = call("uploadTrace", 201, b'{"traceEvents": []}', name="a.json", user="ada", trace_id="7").json
    call("uploadTrace", 400, b" ")
    for url in (stored["url"], profiled["result"]["runs"]["profile.0"]["share_url"]):
        call("getSharedFile", 200, token=token_of(url), file=url.rpartition("/")[2])
    call("deleteTrace", 204, id=stored["id"])
    call("redirectToPage", 308, token=token_of(profiled["page_url"]))
    for name in ("getHealth", "getReadiness", "getMetrics"):
        call(name, 200)
    assert call("getOpenApi", 200).json == DOCUMENT
    for asset in re.findall(r'assets/([^"]+)"', call("getOperatorPage", 200).body.decode()):
        call("getAsset", 304, asset=asset, If_None_Match=call("getAsset", 200, asset=asset).headers["ETag"])


def visit_tokens(call):
    issued = call("createToken", 201, {"user": "ada", "role": "submit"}).json
    call("createToken", 400, {"user": "ada", "role": "king"})
    call("listTokens", 200)
    call("getCurrentToken", 200)
    call("revokeToken", 204, id=issued["id"])


def visit_webhook(call):
    signature = "sha256=" + hmac.new(SECRET.encode(), b"{}", hashlib.sha256).hexdigest()
    call("takeWebhook", 200, b"{}", X_GitHub_Event="ping", X_Hub_Signature_256=signature)
    call("takeWebhook", 400, b"{}", X_GitHub_Event="workflow_run", X_Hub_Signature_256=signature)
    call("takeWebhook", 401, b"{}", X_GitHub_Event="ping", X_Hub_Signature_256="sha256=0")


def visit_with_wrong_token_and_names(call):
    for name, (_, path, operation) in OPERATIONS.items():
        unknown = dict.fromkeys(re.findall("{(.+?)}", path), "7")
        unknown |= {"name": "7"} if name == "forgetMachine" else {}
        if path.startswith("/v1"):
            call(name, 401, **unknown, Authorization="Bearer wrong")
        if "404" in operation["responses"]:
            call(name, 404, **unknown)


def visit_while_stopping(call):
    """A local job keeps the service draining."""
    submission = {"config": scripted_config(sources={"eval.py": "import time; time.sleep(150)"}), "local": True}
    job = call.service.wait(call("submitJob", 202, submission).json, "running")
    call.service.process.terminate()
    wait_until(lambda: "stopping" in call.service.log)
    call("getHealth", 503)
    call("submitJob", 503, submission)
    call("cancelJob", 202, id=job["id"])
    call.service.process.wait()


def visit_a_full_disk(call, disk):
    finished, waiting, last = (call.service.wait(call.service.submit(), "queued") for _ in range(3))
    trace = call("uploadTrace", 201, b"[]").json
    token = call("createToken", 201, {"user": "ada", "role": "submit"}).json
    # Last, since a job's end empties the database's log, which could otherwise make room later.
    call("cancelJob", 202, id=finished["id"])
    call.service.wait(finished)
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(5 << 20))
    call("submitJob", 507, {"config": scripted_config(), "gpu": "CPU"})
    call("uploadTrace", 507, b"[]")
    call("getReadiness", 503)
    call("createToken", 507, {"user": "ada", "role": "submit"})
    call("revokeToken", 507, id=token["id"])
    call("cancelJob", 202, id=waiting["id"])
    call("deleteJob", 507, id=finished["id"])
    call("deleteTrace", 507, id=trace["id"])
    with pytest.raises(OSError, match="No space"):
        (disk / "/".join("a" * 100)).mkdir(parents=True)
    call("cancelJob", 507, id=last["id"])
    call("cancelJobs", 507, id=last["id"])
    call("takeWebhook", 403, b"{}")
    call.service.kill()


def test_every_operation_and_class_of_status_answers_as_documented(tmp_path, kernelpad):
    with StandIn(tmp_path, real_runner) as github:
        env = {**github.env, "KERNELPAD_WEBHOOK_SECRET": SECRET}
        with Service(tmp_path, "--allow-local", "--max-jobs", 1, env=env) as service:
            call = Tour(service)
            ranked = example_config(kernelpad, "--mode", "leaderboard", "--profile", "--benchmark", 0)
            jobs = [
                call.finished(config=ranked, gpu="CPU", user="ada", lookup_job_id=True),
                call.finished(config=python_job(mode="private"), local=True),
                call.finished(config=scripted_config(lang="cpp", sources={"a.cpp": "wrong"}), local=True),
            ]
            assert [job["verdict"] for job in jobs] == ["passed", "passed", "compile_error"]
            github.runner = lambda _github, run: run.finish("failure")
            visit_jobs(call, github, [*jobs, call.finished(config=scripted_config(), gpu="CPU")])
            visit_artifacts(call, github)
            visit_links(call, jobs[0])
            visit_tokens(call)
            visit_webhook(call)
            visit_with_wrong_token_and_names(call)
            visit_while_stopping(call)

        github.runner = scripted(queued=None)
        call.service = Service(tmp_path, env=github.env, data=tmp_path / "disk" / "data")
        with small_disk(tmp_path / "disk") as (call.service.prefix, disk), call.service:
            visit_a_full_disk(call, disk)

    documented = {
        (name, status[0]) for name, (*_, operation) in OPERATIONS.items() for status in operation["responses"]
    }
    assert documented - {(name, str(status)[0]) for name, status in call.seen} == set()


# What a submit token gets from each route under /v1, for what is its user's and for what is another's. An admin gets
# the first for both, and where both are 403, the third.
ACCESS = {
    "submitJob": (202, 202),
    "listJobs": (200, 200),
    "getJob": (200, 404),
    "followJob": (200, 404),
    "cancelJob": (200, 404),
    "deleteJob": (204, 404),
    "listJobArtifacts": (200, 404),
    "listJobFiles": (200, 404),
    "getJobFile": (200, 404),
    "getJobZip": (200, 404),
    "getCurrentToken": (200, 200),
    "listGpus": (200, 200),
    "listQueues": (200, 200),
    "getQueue": (200, 200),
    "uploadTrace": (201, 201),
    "deleteTrace": (204, 404),
    "cancelJobs": (403, 403, 202),
    "listRunArtifacts": (403, 403, 200),
    "listRunFiles": (403, 403, 200),
    "getRunFile": (403, 403, 200),
    "listMachines": (403, 403, 200),
    "forgetMachine": (403, 403, 404),
    "createToken": (403, 403, 201),
    "listTokens": (403, 403, 200),
    "revokeToken": (403, 403, 204),
}


def test_every_route_keeps_every_role_to_its_own(service: Service) -> None:
    open_routes = {name for name, (*_, operation) in OPERATIONS.items() if operation.get("security") == []}
    assert set(OPERATIONS) - open_routes == set(ACCESS)
    assert [name for name in open_routes if OPERATIONS[name][1].startswith("/v1")] == []

    ada, bob, admin, revoked = (
        service.as_user(*each) for each in (["ada"], ["bob"], ["root", "admin"], ["ada", "admin"])
    )
    service.request("DELETE", f"/v1/tokens/{revoked.token_id}")
    bodies = {
        "submitJob": {"config": scripted_config(), "gpu": "CPU"},
        "uploadTrace": b"[]",
        "createToken": {"user": "eve", "role": "admin"},
    }
    kept = ada.wait(ada.submit())

    def arguments_of(name: str) -> dict[str, str]:
        """They all name what is ada's."""
        make_id = {
            "deleteJob": lambda: ada.wait(ada.submit())["id"],
            "deleteTrace": lambda: ada.request("POST", "/v1/traces", b"[]").json["id"],
            "revokeToken": lambda: service.as_user("ada").token_id,
        }
        known = {"run": kept["run"]["id"], "name": "run-result", "path": "result.json", "gpu": "CPU"}
        known["id"] = make_id.get(name, lambda: kept["id"])()
        names = re.findall("{(.+?)}", OPERATIONS[name][1])
        queries = {"cancelJobs": {"user": "nobody"}, "forgetMachine": {"name": "none"}}
        return queries.get(name, {each: known[each] for each in names})

    for name, (own, others, *admins) in ACCESS.items():
        for_admin = admins[0] if admins else own
        for caller, status in ((revoked, 401), (bob, others), (ada, own), (admin, for_admin), (service, for_admin)):
            Tour(caller)(name, status, bodies.get(name), **arguments_of(name))
        Tour(service)(name, 401, bodies.get(name), **arguments_of(name), Authorization="")


def test_a_job_with_variants_is_as_documented(tmp_path, kernelpad):
    config = python_job(mode="benchmark", variants=[{"name": "a", "defines": {"A": "1"}}], rounds={"max": 1})
    (tmp_path / "job.json").write_text(json.dumps(config))

    result = json.loads(kernelpad("run", "--config", "job.json", "--local", "--json", expect=0).stdout)

    validate(config, {"$ref": "#/components/schemas/Config"})
    validate(result["variants"], {"$ref": "#/components/schemas/Result/properties/variants"})
    assert result["variants"][0]["time_ns"] == 4000


def test_speedups_candidates_and_findings_are_as_documented(site):
    speedup = {"value": 2, "baseline_ns": 4000}
    candidate = {"index": 0, "verdict": "passed", "task": "a", "submission": "b", "label": "c", "audit": "confirmed"}
    result = timed_result(
        {"size: 1": 2000},
        baseline="reference",
        speedup=speedup,
        candidates=[candidate | {"score": 2e-6, "speedup": speedup}],
        exploration={"failures": [{"spec": "n: 3"}]},
        task_check={"status": "blind", "trials": [{"name": "zeros"}]},
    )
    result["runs"]["benchmark"]["cases"] = [{"index": 0, "speedup": speedup}]
    job = site.finished(result, mode="benchmark")

    assert set(result) <= set(job["result"])
    validate(job, {"$ref": "#/components/schemas/Job"})


def test_the_check_notices_what_is_not_documented(tmp_path):
    with StandIn(tmp_path, scripted()) as github, Service(tmp_path, env=github.env) as service:
        call = Tour(service)
        answer = call("getJob", 200, id=call.finished(config=scripted_config(), gpu="CPU")["id"])

    with pytest.raises(AssertionError, match="answered 200"):
        check_reply("submitJob", answer)
    for spoil in (
        lambda job: job["result"]["runs"]["test"]["run"].update(extra=1),
        lambda job: job.pop("page_url"),
        lambda job: job.update(created_at="today"),
    ):
        job = copy.deepcopy(answer.json)
        spoil(job)
        with pytest.raises(jsonschema.ValidationError):
            validate(job, {"$ref": "#/components/schemas/Job"})


def test_the_schemas_are_valid_and_each_path_parameter_is_described():
    for schema in DOCUMENT["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
    for _, path, operation in OPERATIONS.values():
        described = [each["name"] for each in map(resolved, operation.get("parameters", [])) if each["in"] == "path"]
        assert described == re.findall("{(.+?)}", path)
