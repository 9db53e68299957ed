"""The JSON of GitHub's objects, with every member that its OpenAPI description requires."""

import datetime

HEAD_SHA = "5e1f0c7d9b3a4e6f8a2c1d0b9e8f7a6c5d4e3f21"
REPOSITORY_ID = 731
WORKFLOW_ID = 61
_LONG_AGO = "2026-01-01T00:00:00Z"


def timestamp(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def _unused_links(names):
    return {f"{name}_url": "about:blank" for name in names.split()}


_USER_LINKS = _unused_links(
    "avatar events followers following gists html organizations received_events repos starred subscriptions"
)
_REPOSITORY_LINKS = _unused_links(
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels "
    "languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags "
    "teams trees"
)


def _owner(github):
    login = github.repo.partition("/")[0]
    identity = {"login": login, "id": 7, "node_id": "O_7", "type": "Organization", "url": "about:blank"}
    return {**identity, "gravatar_id": None, "site_admin": False, **_USER_LINKS}


def _minimal_repository(github):
    return {
        "id": REPOSITORY_ID,
        "node_id": "R_731",
        "name": github.repo.partition("/")[2],
        "full_name": github.repo,
        "owner": _owner(github),
        "private": github.is_private,
        "description": None,
        "fork": False,
        "url": github.repo_api_url,
        "html_url": github.html_url,
        **_REPOSITORY_LINKS,
    }


def repository(github):
    counts = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count"
    switches = "has_issues has_projects has_wiki has_pages has_discussions archived disabled"
    return {
        **_minimal_repository(github),
        **_unused_links("clone git ssh svn"),
        **dict.fromkeys([*counts.split(), "network_count", "subscribers_count"], 0),
        **dict.fromkeys(switches.split(), False),
        **dict.fromkeys(["homepage", "language", "mirror_url", "license"]),
        **dict.fromkeys(["created_at", "updated_at", "pushed_at"], _LONG_AGO),
        "default_branch": github.default_branch,
        "permissions": {"admin": "administration=read" not in github.denied, "push": True, "pull": True},
    }


def reference(github, name):
    commit = {"type": "commit", "sha": HEAD_SHA, "url": f"{github.repo_api_url}/git/commits/{HEAD_SHA}"}
    return {
        "ref": f"refs/{name}",
        "node_id": "REF_1",
        "url": f"{github.repo_api_url}/git/refs/{name}",
        "object": commit,
    }


def workflow(github, file):
    return {
        "id": WORKFLOW_ID,
        "node_id": "W_61",
        "name": github.workflows[file].name,
        "path": f".github/workflows/{file}",
        "state": github.workflows[file].state,
        "url": f"{github.repo_api_url}/actions/workflows/{WORKFLOW_ID}",
        **_unused_links("html badge"),
        **dict.fromkeys(["created_at", "updated_at"], _LONG_AGO),
    }


def run_links(github, run):
    return {
        "url": f"{github.repo_api_url}/actions/runs/{run.id}",
        "html_url": f"{github.html_url}/actions/runs/{run.id}",
    }


def workflow_run(github, run):
    status = run.status
    return {
        "id": run.id,
        "node_id": f"WFR_{run.id}",
        # Not the title: GitHub has been seen to put either here.
        "name": run.workflow,
        "display_title": run.title,
        "path": f".github/workflows/{run.workflow}",
        "workflow_id": WORKFLOW_ID,
        "event": "workflow_dispatch",
        "run_number": run.id % 100_000,
        "run_attempt": run.attempt,
        "status": status,
        "conclusion": run.conclusion if status == "completed" else None,
        "head_branch": run.branch,
        "head_sha": HEAD_SHA,
        "head_commit": None,
        "pull_requests": [],
        "created_at": timestamp(run.created),
        "updated_at": timestamp(run.attempt_started),
        "run_started_at": timestamp(run.attempt_started),
        **run_links(github, run),
        "jobs_url": f"{github.repo_api_url}/actions/runs/{run.id}/jobs",
        **_unused_links("logs check_suite cancel rerun artifacts workflow"),
        **dict.fromkeys(["repository", "head_repository"], _minimal_repository(github)),
    }


def job(github, run):
    return {
        "id": run.job_id,
        "node_id": f"CR_{run.job_id}",
        "run_id": run.id,
        "name": "Evaluate",
        "workflow_name": run.title,
        "head_branch": run.branch,
        "head_sha": HEAD_SHA,
        "status": run.status,
        "conclusion": run.conclusion,
        "created_at": timestamp(run.created),
        "started_at": timestamp(run.attempt_started),
        "labels": [run.inputs.get("runner", "ubuntu-24.04")],
        "steps": [
            {"number": number, "name": name, "status": "completed", "conclusion": conclusion}
            for number, (name, conclusion) in enumerate(run.steps, 1)
        ],
        "url": f"{github.repo_api_url}/actions/jobs/{run.job_id}",
        **_unused_links("html run check_run"),
        **dict.fromkeys(["completed_at", "runner_id", "runner_name", "runner_group_id", "runner_group_name"]),
    }


def artifact(github, item):
    url = f"{github.repo_api_url}/actions/artifacts/{item.id}"
    return {
        "id": item.id,
        "node_id": f"A_{item.id}",
        "name": item.name,
        "size_in_bytes": item.size,
        "digest": item.digest,
        "url": url,
        "archive_download_url": url + "/zip",
        "expired": item.expired,
        "created_at": timestamp(item.created),
        "updated_at": timestamp(item.created),
        "expires_at": timestamp(item.created + (-1 if item.expired else 86400)),
        "workflow_run": {"id": item.run.id, "head_branch": item.run.branch, "head_sha": HEAD_SHA},
    }


def runner(number, labels, status="online", busy=False):
    names = [{"name": label} for label in labels]
    return {"id": number, "name": f"runner-{number}", "os": "linux", "status": status, "busy": busy, "labels": names}


def installation(github):
    return {
        "id": 99,
        "app_id": int(github.app.id),
        "app_slug": "stand-in",
        "target_id": 7,
        "target_type": "Organization",
        "repository_selection": "all",
        "permissions": {"actions": "write", "contents": "write"},
        "events": [],
        **_unused_links("access_tokens html repositories"),
        **dict.fromkeys(["created_at", "updated_at"], _LONG_AGO),
        **dict.fromkeys(["account", "single_file_name", "suspended_by", "suspended_at"]),
    }
