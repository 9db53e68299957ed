"""What happens after a dispatch. A runner is called as runner(github, run) in a thread of its own."""

import json
import signal
import subprocess

from support import RUNNER, clean_environment


def _files_under(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def real_runner(github, run, **variables):
    """Does what the workflows do, with the real kernelpad-runner."""
    folder = github.folder / f"run-{run.id}"
    work = folder / "work"
    work.mkdir(parents=True)
    (folder / "event.json").write_text(json.dumps({"inputs": run.inputs}))
    (folder / "output").touch()
    environment = clean_environment(
        github.folder / "runner-home",
        GITHUB_EVENT_PATH=folder / "event.json",
        GITHUB_OUTPUT=folder / "output",
        GITHUB_API_URL=github.api_url,
        GITHUB_REPOSITORY=github.repo,
        GITHUB_TOKEN=github.job_token,
        **({"SSL_CERT_FILE": github.ca_file} if github.ca_file else {}),
        **github.secrets,
        **variables,
    )
    run.start()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [RUNNER], cwd=work, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        while process.poll() is None:
            if run.cancelled.wait(0.02):
                process.send_signal(signal.SIGINT)
                process.wait()
    run.log = (folder / "log").read_text(errors="replace")
    run.steps = [("Check out", "success"), ("Evaluate", "failure" if process.returncode else "success")]
    if profile := _files_under(work / "profile_data"):
        run.upload("profile-data", profile)
    if listings := _files_under(work / "build_output"):
        run.upload("build-output", listings)
    if (work / "result.json").exists():
        outputs = dict(line.split("=", 1) for line in (folder / "output").read_text().splitlines())
        run.upload(outputs.get("result-artifact", "run-result"), {"result.json": (work / "result.json").read_bytes()})
    run.finish("cancelled" if run.cancelled.is_set() else "failure" if process.returncode else "success")


def result_json(mark="", *, profile=False):
    """A passing result with only the keys of kernelbot's runner. `mark` becomes its host name."""
    lines = {"benchmark-count": "1", "benchmark.0.spec": "size: 1"} if profile else {"test-count": "0"}
    stage = {
        "start": "2026-01-20T07:59:00.274897",
        "end": "2026-01-20T07:59:01",
        "compilation": None,
        "run": {
            "success": True,
            "passed": True,
            "command": "python3 eval.py",
            "stdout": "",
            "stderr": "",
            "exit_code": 0,
            "duration": 0.5,
            "result": {**lines, "check": "pass"},
        },
        "profile": {"profiler": "Nsight-Compute", "trace": "", "download_url": None} if profile else None,
    }
    runs = {"profile.0" if profile else "test": stage}
    return json.dumps({"success": True, "error": "", "system": {"hostname": mark}, "runs": runs})


def scripted(*, queued=0.0, running=0.0, between_uploads=0.0, cleanup=0.0, uploads=("run-result",)):
    """Evaluates nothing: waits so many seconds in each state and uploads a result marked with the task's name.

    None waits until the run is cancelled.
    """

    def runner(_github, run):
        if run.cancelled.wait(queued):
            return run.finish("cancelled")
        run.start()
        if run.cancelled.wait(running):
            return run.finish("cancelled")
        mark = run.config.get("task_name", "") if "-blob:" not in run.inputs["payload"] else ""
        files = {
            "run-result": {"result.json": result_json(mark, profile="profile-data" in uploads)},
            "profile-data": {"profile.0/trace.json": "{}"},
        }
        for index, name in enumerate(uploads):
            run.cancelled.wait(between_uploads if index else 0)
            run.upload(name, files[name])
        run.cancelled.wait(cleanup)
        return run.finish()

    return runner
