import json
import shutil

import pytest
from standin import StandIn, faults
from support import KERNELPAD, clean_environment, run_program


@pytest.fixture
def github(tmp_path):
    with StandIn(tmp_path) as stand_in:
        stand_in.env["KERNELPAD_KEY"] = stand_in.secrets["KERNELPAD_KEY"] = "5a" * 32
        yield stand_in


@pytest.fixture
def doctor(kernelpad, github, tmp_path):
    """The findings on GitHub, by check. With an empty PATH the machine's part takes no time."""

    def run(*flags, expect, **variables):
        done = kernelpad("doctor", "--json", *flags, env={**github.env, "PATH": tmp_path, **variables}, expect=expect)
        report = json.loads(done.stdout)
        assert report["success"] == (expect == 0)
        assert github.token not in done.stdout + done.stderr
        assert github.runs == []
        return {finding["check"]: finding for finding in report["github"]}

    return run


def with_severity(findings, severity):
    return [check for check, finding in findings.items() if finding["severity"] == severity]


def test_a_sound_repository_has_no_problem(doctor, github):
    github.runners = [{"labels": ["AMDGPU-MI300-x86-64"]}]

    findings = doctor(expect=0)

    assert with_severity(findings, "warning") == []
    assert with_severity(findings, "ok") == [
        *("credentials", "repository", "amd_workflow.yml", "cpu_workflow.yml", "nvidia_workflow.yml"),
        *("Actions: write", "Contents: write", "KERNELPAD_KEY", "runners", "runner for MI300"),
    ]
    assert "public" in findings["visibility"]["detail"]
    assert list(github.blobs.values()) == [b""]


def test_the_key_is_checked_on_both_sides(doctor, github):
    def check(expect=0, **variables):
        finding = doctor(expect=expect, **variables)["KERNELPAD_KEY"]
        return f"{finding['severity']}: {finding['detail']}"

    assert check(KERNELPAD_KEY="").startswith("warning: not set")
    assert check(KERNELPAD_KEY="none").startswith("note")
    assert check(3, KERNELPAD_KEY="zz" * 32).startswith("problem: KERNELPAD_KEY must be 64 hex digits")
    github.secrets.clear()
    assert check().startswith("warning: set here but not in the repository")
    github.denied.add("secrets=read")
    assert check().startswith("note: set here")


def test_init_writes_the_workflow_of_every_built_in_gpu(doctor, kernelpad, tmp_path):
    wanted = {check for check in doctor(expect=0) if check.endswith(".yml")}
    kernelpad("init", tmp_path, expect=0)

    assert wanted == {path.name for path in (tmp_path / ".github/workflows").iterdir()}


def test_enterprise_server_is_told_that_it_lacks_the_upload_action(doctor, tmp_path):
    (tmp_path / "enterprise").mkdir()
    with StandIn(tmp_path / "enterprise", prefix="/api/v3") as enterprise:
        findings = doctor(expect=0, **enterprise.env, KERNELPAD_KEY="none")

    assert with_severity(findings, "warning") == ["artifacts"]
    assert "upload-artifact" in findings["artifacts"]["detail"]


@pytest.mark.parametrize(
    ("variables", "check", "cure"),
    [
        ({"GITHUB_TOKEN": ""}, "settings", "set GITHUB_TOKEN"),
        ({"GITHUB_REPO": ""}, "settings", "--repo"),
        ({"GITHUB_TOKEN": "ghp_revoked"}, "credentials", "expired or revoked"),
        ({"GITHUB_REPO": "acme/other"}, "repository", "private repository"),
    ],
)
def test_a_wrong_setting_is_the_only_finding(doctor, variables, check, cure):
    findings = doctor(expect=3, **variables)

    assert list(findings) == with_severity(findings, "problem") == [check]
    assert cure in findings[check]["cure"]


@pytest.mark.parametrize(
    ("permission", "check", "severity", "exit_code"),
    [
        ("actions=write", "Actions: write", "problem", 3),
        ("actions=read", "cpu_workflow.yml", "problem", 3),
        ("contents=write", "Contents: write", "warning", 0),
        ("administration=read", "runners", "note", 0),
    ],
)
def test_a_missing_permission_is_named_and_weighed(doctor, github, permission, check, severity, exit_code):
    github.denied = {permission}

    finding = doctor(expect=exit_code)[check]

    assert finding["severity"] == severity
    assert permission in finding["cure"]


def test_a_missing_workflow_matters_only_to_its_gpus(doctor, github):
    del github.workflows["amd_workflow.yml"]
    github.workflows["nvidia_workflow.yml"].state = "disabled_fork"

    findings = doctor(expect=0)
    assert findings["amd_workflow.yml"]["severity"] == "note"
    assert with_severity(findings, "warning") == ["nvidia_workflow.yml"]

    assert "kernelpad init" in doctor("--gpu", "mi300", expect=3)["amd_workflow.yml"]["cure"]
    assert "Actions tab" in doctor("--gpu", "nvidia", expect=3)["nvidia_workflow.yml"]["cure"]

    github.workflows.clear()
    assert with_severity(doctor(expect=3), "problem") == ["workflows"]


def test_a_gpu_without_a_runner_online_is_a_warning(doctor, github):
    assert "autoscaled" in doctor("--gpu", "MI250", expect=0)["runner for MI250"]["cure"]

    github.runners = [{"labels": ["amdgpu-mi250-x86-64"], "status": "offline"}]
    finding = doctor(expect=0)["runner for MI250"]
    assert (finding["severity"], finding["detail"][:6]) == ("warning", "0 of 1")


def test_a_branch_that_does_not_exist_is_a_problem(doctor, github):
    github.branches = ["team/gpu"]

    assert doctor("--ref", "team/gpu", expect=0)["ref"]["severity"] == "ok"
    assert with_severity(doctor(expect=3, GITHUB_WORKFLOW_BRANCH="typo"), "problem") == ["ref"]


def test_a_dead_token_is_not_hidden_by_the_other(doctor, github):
    findings = doctor(expect=0, GITHUB_TOKEN="ghp_revoked", GITHUB_TOKEN_BACKUP=github.token)
    assert with_severity(findings, "warning") == ["first token"]

    assert with_severity(doctor(expect=0, GITHUB_TOKEN_BACKUP="ghp_revoked"), "warning") == ["backup token"]


def test_a_renamed_repository_and_an_app_are_recognised(doctor, github):
    app = github.install_app()
    github.rename("acme/gpus")

    findings = doctor(expect=0, GITHUB_APP_ID=app.id, GITHUB_APP_KEY_FILE=github.folder / "app.pem")

    assert findings["credentials"]["detail"] == f"GitHub App {app.id}"
    assert findings["repository"]["detail"] == "it is now called acme/gpus"


def test_an_outage_or_a_rate_limit_is_reported_not_waited_out(doctor, github):
    github.inject("*", faults.answer(503), times=None)
    assert "503" in doctor(expect=3)["repository"]["detail"]

    github.clear_faults()
    github.remaining[github.token] = 0
    assert "rate limit" in doctor(expect=3)["repository"]["detail"]


def test_the_text_gives_each_problem_its_cure(kernelpad, github):
    github.denied = {"actions=write"}

    lines = kernelpad("doctor", env=github.env, expect=3).stdout.splitlines()

    index = next(index for index, line in enumerate(lines) if line.split()[:3] == ["problem", "Actions:", "write"])
    assert "→ the token needs the permission 'Actions: write'" in lines[index + 1]
    assert ["ok", "g++"] in [line.split()[:2] for line in lines]


def machine_findings(done):
    report = json.loads(done.stdout)
    assert report["github"] == []
    return {finding["check"]: finding for finding in report["machine"]}


def test_a_local_check_needs_no_token_and_says_what_the_machine_lacks(kernelpad, tmp_path):
    variables = {"PATH": tmp_path, "KERNELPAD_ISOLATION": "none"}

    findings = machine_findings(kernelpad("doctor", "--local", "--json", env=variables, expect=0))

    assert findings["runner"]["severity"] == "ok"
    assert {"sandbox", "python3"} <= set(with_severity(findings, "warning"))
    assert "bubblewrap" in findings["sandbox"]["cure"]


def test_a_local_check_insists_on_the_gpu_that_is_named(kernelpad):
    present = machine_findings(kernelpad("doctor", "--local", "--json"))["GPU"]["detail"]
    gpu, runtime = ("NVIDIA", "CUDA") if "ROCm" in present else ("MI300", "ROCm")

    findings = machine_findings(kernelpad("doctor", "--local", "--json", "--gpu", gpu, expect=3))

    assert with_severity(findings, "problem") == ["GPU"]
    assert f"{gpu} needs {runtime}" in findings["GPU"]["detail"]


def test_a_runner_that_is_absent_or_misconfigured_is_a_problem(kernelpad, tmp_path):
    done = kernelpad("doctor", "--local", "--json", env={"KERNELPAD_MEMORY_LIMIT": "plenty"}, expect=3)
    assert "KERNELPAD_MEMORY_LIMIT" in machine_findings(done)["runner"]["detail"]

    alone = shutil.copy(KERNELPAD, tmp_path)
    environment = clean_environment(tmp_path, PATH=tmp_path)
    done = run_program([alone, "doctor", "--local", "--json"], cwd=tmp_path, env=environment, expect=3)
    assert machine_findings(done)["runner"]["cure"] == "install the two together"


def test_a_key_that_the_settings_repeat_is_warned_of(kernelpad, github, tmp_path):
    (tmp_path / "kernelpad.yml").write_text("ref: one\nref: trunk\n")

    done = kernelpad("doctor", env={**github.env, "PATH": tmp_path}, expect=0)

    assert "warning: kernelpad.yml:2" in done.stderr
