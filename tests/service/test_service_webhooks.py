"""Signed workflow_run events, in place of polling."""

import hashlib
import hmac
import json
from urllib.parse import urlencode

from serving import Service, refusal
from standin import scripted, shapes

SECRET = "It's a Secret to Everybody"


def deliver(service, body, *, event="workflow_run", secret=SECRET, kind="application/json"):
    signature = "sha256=" + hmac.new(secret.encode(), body.encode(), hashlib.sha256).hexdigest()
    return service.request(
        "POST",
        "/webhooks/github",
        body,
        {"X-GitHub-Event": event, "X-Hub-Signature-256": signature, "Content-Type": kind},
    )


def news_of(github, run):
    return json.dumps({"action": run.status, "workflow_run": shapes.workflow_run(github, run)})


def test_webhooks_need_their_signature(tmp_path, github, service):
    assert "KERNELPAD_WEBHOOK_SECRET" in refusal(deliver(service, "{}"), 403)
    service.stop()
    with Service(tmp_path, env={**github.env, "KERNELPAD_WEBHOOK_SECRET": SECRET}) as signed:
        # GitHub's published example.
        signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
        example = {"X-GitHub-Event": "ping", "X-Hub-Signature-256": signature}
        assert signed.request("POST", "/webhooks/github", "Hello, World!", example).json == {"used": False}
        assert "signature" in refusal(signed.request("POST", "/webhooks/github", "Hello, World?", example), 401)
        assert "signature" in refusal(signed.request("POST", "/webhooks/github", "{}"), 401)
        assert "signature" in refusal(deliver(signed, "{}", secret="guess"), 401)
        assert "workflow_run is missing" in refusal(deliver(signed, "{}"), 400)


def test_a_webhook_tells_of_a_run(tmp_path, github):
    github.runner = lambda _github, _run: None
    with Service(tmp_path, env={**github.env, "KERNELPAD_WEBHOOK_SECRET": SECRET}) as service:
        job = service.wait(service.submit(), "queued")
        # Only a webhook can tell of this: the API goes on saying that the run is queued.
        news = news_of(github, github.runs[0]).replace('"queued"', '"in_progress"')
        assert deliver(service, urlencode({"payload": news}), kind="application/x-www-form-urlencoded").json == {
            "used": True
        }
        service.wait(job, "running")
        scripted()(github, github.runs[0])
        deliver(service, news_of(github, github.runs[0]))

        assert service.wait(job)["verdict"] == "passed"
