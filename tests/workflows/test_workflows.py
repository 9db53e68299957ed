"""The workflows that evaluate a job, run by act with the real binaries."""

import json
import shutil

import pytest
import yaml
from act import REPOSITORY, RUN_ID, TOKEN, Act
from runner_support import native_job
from standin import StandIn
from support import BUILD, EXAMPLES, KERNELPAD, ROOT, RUNNER, decode_payload, encode_payload, need_tool, run_program

TASK = EXAMPLES / "prefix-sum-python"
WORKFLOWS = {
    "nvidia_workflow.yml": ("NVIDIA", "nvidia-docker-b200-8-x86-64", "CUDA"),
    "helion_workflow.yml": ("Helion", "nebius-b200-helion-runners", "CUDA"),
    "amd_workflow.yml": ("AMD", "arc-runner-set", "ROCm"),
    "cpu_workflow.yml": ("CPU", "ubuntu-24.04", "CPU"),
}


@pytest.fixture
def act(tmp_path):
    return Act(tmp_path)


@pytest.fixture
def job(kernelpad):
    """The inputs of a dispatch."""

    def pack(*arguments, **inputs):
        payload = kernelpad("pack", "--payload", TASK, *arguments, expect=0).stdout.strip()
        return {"run_id": "one", "payload": payload, **inputs}

    return pack


@pytest.mark.parametrize("file", WORKFLOWS)
def test_the_workflows_differ_only_in_name_label_and_device_and_take_what_kernelbot_sends(file):
    name, label, device = WORKFLOWS[file]
    text = (ROOT / ".github" / "workflows" / file).read_text()
    workflow = yaml.safe_load(text)

    assert workflow["run-name"] == name + " Job - ${{ inputs.run_id }}"
    # YAML 1.1 reads the key `on` as true.
    assert set(workflow[True]["workflow_dispatch"]["inputs"]) == {
        "run_id",
        "payload",
        "requirements",
        "runner",
        "records",
    }
    as_cpu = text.replace(f"{name} Job", "CPU Job").replace(label, "ubuntu-24.04").replace(f": {device} #", ": CPU #")
    assert as_cpu == (ROOT / ".github" / "workflows" / "cpu_workflow.yml").read_text()


def test_the_linters_find_nothing_in_what_init_writes(kernelpad, act):
    shutil.rmtree(act.repository / ".github")
    kernelpad("init", act.repository, expect=0)

    for command in (["actionlint"], ["zizmor", "--offline", "--persona", "auditor", "."]):
        run_program(
            [need_tool("lint/bin") / command[0], *command[1:]], cwd=act.repository, env=act.environment(), expect=0
        )
    for path in (act.repository / ".github").rglob("*.yml"):
        assert "inputs.payload" not in path.read_text()


def test_the_gate_in_the_manual_is_a_valid_workflow(act):
    text = (ROOT / "docs" / "ci.md").read_text().split("```yaml\n")[1].split("```")[0]
    (act.repository / ".github" / "workflows" / "manual.yml").write_text(text)

    run_program([need_tool("lint/bin/actionlint")], cwd=act.repository, env=act.environment(), expect=0)


def test_the_launcher_reads_what_a_workflow_uploads(act, kernelpad, tmp_path):
    act.install(KERNELPAD, RUNNER)
    runs = []

    def run_with_act(_github, dispatched):
        dispatched.start()
        try:
            runs.append(act.run(dispatched.workflow, dispatched.inputs | {"records": "true"}))
            for line in runs[0].journal:
                name = line.split()[1]
                dispatched.upload(name, runs[0].zip_path(name).read_bytes())
        finally:
            dispatched.finish()

    with StandIn(tmp_path, run_with_act) as github:
        flags = ["--mode", "benchmark", "--profile", "--commit", "c" * 40]
        done = kernelpad("run", TASK, *flags, "--json", env=github.env, expect=0)
        kernelpad("download", github.runs[0].id, "profile-data", "--dir", "profile", env=github.env, expect=0)
    result, (run,) = json.loads(done.stdout), runs

    assert run.succeeded, run.log
    assert run.journal == ["upload benchmark-records", "upload profile-data 1", "upload run-result"]
    links = {artifact["name"]: artifact["public_download_url"] for artifact in result["artifacts"]}
    assert result["runs"]["profile.1"]["profile"]["download_url"] == links["profile-data"]
    trace = "profile.1/trace.json.gz"
    assert (tmp_path / "profile" / trace).read_bytes() == run.files("profile-data")[trace]

    assert "size: 50000" in run.summary
    assert f"[Download the profile](https://github.localhost/{REPOSITORY}/actions/runs/{RUN_ID}/" in run.summary
    assert github.runs[0].inputs["payload"][:40] not in run.log + run.summary
    assert TOKEN not in done.stdout
    assert run.records
    for record in run.records:
        assert (record["workflow_id"], record["head_sha"]) == (RUN_ID, "c" * 40)
        assert record["dependencies"]["workflow"].items() >= {"repo": REPOSITORY, "sha": act.head_sha}.items()


def test_the_repositorys_secret_opens_a_sealed_payload(act, kernelpad):
    act.install(RUNNER)
    key = "5a" * 32
    payload = kernelpad("pack", "--payload", TASK, env={"KERNELPAD_KEY": key}, expect=0).stdout.strip()
    run = act.run("cpu_workflow.yml", {"run_id": "one", "payload": payload}, key=key)

    assert payload.startswith("kernelpad-sealed:") and run.succeeded, run.log
    assert run.result["verdict"] == "passed"


def test_a_submission_cannot_issue_workflow_commands(act, job, tmp_path):
    act.install(KERNELPAD, RUNNER)
    (tmp_path / "loud.py").write_text(
        "def custom_kernel(values):\n"
        "    print('::error::forged\\n##[error]forged\\n<img src=x>')\n"
        "    raise SystemExit('::error::forged')\n"
    )

    run = act.run("cpu_workflow.yml", job("loud.py", runner="my-machine", records="true"), label="my-machine")

    # A fault of the submission is a result, not a failed job. With no benchmark there are no records either.
    assert run.succeeded, run.log
    assert run.journal == ["upload run-result"]
    assert run.result["verdict"] == "crashed"
    assert "::error::forged" in run.log
    assert run.annotations == []


@pytest.mark.parametrize(("sender", "artifact"), [("kernelpad", "run-result"), ("kernelbot", "run-error")])
def test_a_gpu_runner_that_has_lost_its_gpu_judges_nobody(act, job, sender, artifact):
    """kernelbot's own launcher names no runtime, and takes a fault for its own only if there is no run-result."""
    act.install(RUNNER)
    config = decode_payload(job("--gpu", "MI300", "--mode", "leaderboard")["payload"])
    if sender == "kernelbot":
        del config["runtime"]
    inputs = {"run_id": "one", "payload": encode_payload(config)}

    run = act.run("amd_workflow.yml", inputs, label="arc-runner-set", variables={"HIP_VISIBLE_DEVICES": "-1"})

    assert run.journal == [f"upload {artifact}"]
    result = json.loads(run.files(artifact)["result.json"])
    assert (result["verdict"], result["score"]) == ("no_device", None)


def test_the_runner_alone_is_enough_and_the_checkout_does_not_pass_for_the_job(act, job):
    spy = act.bin / "kernelpad-runner"
    spy.write_text(f'#!/bin/bash\necho "token $GITHUB_TOKEN" >> "$STANDIN_JOURNAL"\nexec "{RUNNER}"\n')
    spy.chmod(0o755)
    (act.repository / "payload.json").write_text("not this")
    (act.repository / "profile_data").mkdir()
    (act.repository / "profile_data" / "stale").write_text("nor this")

    run = act.run("cpu_workflow.yml", job(requirements="torch"))

    assert run.succeeded, run.log
    # It needs the token to fetch a large payload.
    assert run.journal == [f"token {TOKEN}", "upload run-result"]
    assert (run.result["verdict"], run.summary) == ("passed", "")
    assert "There is no job summary" in run.log


def test_a_bad_payload_fails_the_job_and_still_gives_a_result(act):
    act.install(KERNELPAD, RUNNER)

    run = act.run("cpu_workflow.yml", {"run_id": "one", "payload": "bm90IGEgam9i"})

    assert not run.succeeded
    assert run.result["verdict"] == "error"
    assert "payload" in run.summary


def test_a_machine_without_the_runner_says_how_to_get_it(act, job):
    run = act.run("cpu_workflow.yml", job())

    assert (run.succeeded, run.journal) == (False, [])
    (message,) = run.annotations
    assert "kernelpad-runner is not on PATH" in message
    assert "kernelpad init --source OWNER/REPO@REF" in message


def add_source_that_builds_at_once(folder):
    """Shaped like kernelpad's source, but its build only copies the binaries under test."""
    for part in ("cmake", "common", "github", "launcher", "runner", "scripts", ".github"):
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / part / "file").write_text(part)
    for name in ("CMakeLists.txt", "CMakePresets.json"):
        shutil.copy(ROOT / name, folder)
    (folder / "scripts" / "build").write_text(
        '#!/bin/bash\necho "build $*" >> "$STANDIN_JOURNAL"\n'
        f'[[ $* == *--packages-only ]] || install -D -t build/bin "{BUILD}"/bin/kernelpad{{,-runner}}\n'
    )
    (folder / "scripts" / "build").chmod(0o755)


def test_a_build_is_saved_before_any_submission_runs_and_then_reused(act, job, kernelpad):
    add_source_that_builds_at_once(act.other_repositories / "acme" / "kernelpad@v1")
    kernelpad("init", act.repository, "--source", "acme/kernelpad@v1", expect=0)

    first = act.run("cpu_workflow.yml", job())
    assert first.journal == ["checkout acme/kernelpad@v1", "build --no-tests", "save", "upload run-result"], first.log
    assert first.log.index("Success - Main Save the build") < first.log.rindex("Run Main Evaluate")
    assert sorted(path.name for path in act.cache.glob("*/*")) == ["kernelpad", "kernelpad-runner"]

    second = act.run("cpu_workflow.yml", job())
    assert second.journal[1:] == ["restore", "build --no-tests --packages-only", "upload run-result"]
    assert second.result["verdict"] == "passed"


def test_kernelpads_own_repository_builds_itself_again_when_its_source_changes(act, job):
    add_source_that_builds_at_once(act.repository)

    for text in ("one", "two"):
        (act.repository / "runner" / "file").write_text(text)
        assert act.run("cpu_workflow.yml", job()).journal == ["build --no-tests", "save", "upload run-result"]


def test_the_compilers_output_is_uploaded_before_the_result(act):
    act.install(RUNNER)
    payload = encode_payload(native_job(mode="compile", emit=["asm"]))

    run = act.run("cpu_workflow.yml", {"run_id": "one", "payload": payload})

    assert run.journal == ["upload build-output 1", "upload run-result"], run.log
    assert b"answer" in run.files("build-output")["submission.cpp.asm"]
