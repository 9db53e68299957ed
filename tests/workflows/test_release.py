"""The release workflow publishes the real packages, and the setup action takes them only when it should."""

import hashlib
import os
import shutil
import sys
import tarfile

import pytest
from act import REPOSITORY, TOKEN, Act
from packaged import TARBALL, not_sanitized, on_debian
from standin.releases import Releases
from support import BUILD, EXAMPLES, ROOT, VERSION, clean_environment, need_program, run_program

pytestmark = [not_sanitized, on_debian]

TAG = f"v{VERSION}"


def copy_source(folder):
    for part in ("cmake", "common", "github", "launcher", "runner", "scripts", ".github"):
        shutil.copytree(ROOT / part, folder / part, dirs_exist_ok=True)
    for name in ("CMakeLists.txt", "CMakePresets.json"):
        shutil.copy(ROOT / name, folder)
    return folder


def serving(releases):
    return (sys.executable, "-B", ROOT / "tests/support/act_with_releases.py", releases)


def push_tag(folder, tag):
    """There is no container here: in its place the build under test is packed."""
    need_program("gh")
    act = Act(folder)
    copy_source(act.repository)
    pack = f'exec scripts/package --from "{BUILD}" --to "$RUNNER_TEMP/out"'
    for name, script in {"conda": "", "sudo": "", "docker": pack}.items():
        (act.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (act.bin / name).chmod(0o755)
    return act.run("release.yml", tag=tag, variables={"CONDA": folder}, launcher=serving(folder / "releases"))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("publisher")
    run = push_tag(folder, TAG)
    assert run.succeeded, run.log
    return folder / "releases"


def test_a_version_tag_publishes_the_packages_with_their_checksums(published):
    release = published / REPOSITORY / TAG

    assert {file.suffix for file in release.iterdir()} == {".gz", ".deb", ".sha256", ""}
    run_program(["sha256sum", "--check", "SHA256SUMS"], cwd=release, env=os.environ, expect=0)


def test_a_tag_that_is_not_the_version_publishes_nothing(tmp_path):
    run = push_tag(tmp_path, "v99.0.0")

    assert (run.succeeded, run.annotations) == (False, ["CMakeLists.txt does not give the version v99.0.0"])
    assert not (tmp_path / "releases" / REPOSITORY).exists()


def test_a_job_takes_the_published_runner_unless_told_to_build(published, kernelpad, tmp_path):
    act = Act(tmp_path)
    copy_source(act.other_repositories / f"{REPOSITORY}@{TAG}")
    kernelpad("init", act.repository, "--source", f"{REPOSITORY}@{TAG}", expect=0)
    payload = kernelpad("pack", "--payload", EXAMPLES / "prefix-sum-python", expect=0).stdout.strip()

    def run_job():
        inputs = {"run_id": "one", "payload": payload}
        return act.run("cpu_workflow.yml", inputs, variables={"GITHUB_REPOSITORY": "a/b"}, launcher=serving(published))

    run = run_job()
    assert (run.journal, run.annotations) == ([f"checkout {REPOSITORY}@{TAG}", "upload run-result"], []), run.log
    assert (run.result["verdict"], run.result["isolation"]) == ("passed", "bubblewrap")
    assert "passed" in run.summary

    with (act.repository / ".github" / "workflows" / "cpu_workflow.yml").open("a") as workflow:
        workflow.write("          use-release: false\n")
    (act.other_repositories / f"{REPOSITORY}@{TAG}" / "scripts" / "build").write_text("#!/bin/sh\nexit 1\n")
    run = run_job()
    assert "Run Main Name the build" in run.log
    assert "Run Main Install its release" not in run.log


def change_source(source, _release):
    (source / "runner" / "main.cpp").write_text("// Changed since the release.")


def withdraw(_source, release):
    shutil.rmtree(release)


def drop_this_architecture(_source, release):
    sums = release / "SHA256SUMS"
    sums.write_text(sums.read_text().replace(TARBALL, "kernelpad-for-another.tar.gz"))


def lose_tarball(_source, release):
    (release / TARBALL).unlink()


def damage_tarball(_source, release):
    with (release / TARBALL).open("ab") as tarball:
        tarball.write(b"\0")


def publish_what_cannot_run(_source, release):
    def checksum():
        return hashlib.sha256((release / TARBALL).read_bytes()).hexdigest()

    old = checksum()
    with tarfile.open(release / TARBALL, "w:gz") as tarball:
        tarball.add(shutil.which("false"), "kernelpad/bin/kernelpad-runner")
    (release / "SHA256SUMS").write_text((release / "SHA256SUMS").read_text().replace(old, checksum()))


@pytest.mark.parametrize(
    ("spoil", "reason", "warns"),
    [
        (withdraw, "no public release", False),
        (change_source, "was made from other source", False),
        (drop_this_architecture, f"has no {TARBALL}", False),
        (lose_tarball, "could not be fetched", True),
        (damage_tarball, "does not match its checksum", True),
        (publish_what_cannot_run, "does not run on this machine", True),
    ],
)
def test_a_release_that_does_not_fit_leaves_the_job_to_build(published, tmp_path, spoil, reason, warns):
    source = copy_source(tmp_path / "source")
    shutil.copytree(published, tmp_path / "releases")
    spoil(source, tmp_path / "releases" / REPOSITORY / TAG)
    outputs = {"GITHUB_OUTPUT": tmp_path / "output", "GITHUB_PATH": tmp_path / "path"}

    with Releases(tmp_path / "releases", TOKEN) as releases:
        inputs = {"SOURCE": source, "PUBLISHER": REPOSITORY, "RUNNER_TEMP": tmp_path}
        environment = clean_environment(tmp_path, **inputs, **outputs, **releases.env)
        script = ROOT / ".github" / "actions" / "kernelpad" / "setup" / "release.sh"
        log = run_program(["bash", script], cwd=tmp_path, env=environment, expect=0).stdout

    assert reason in log
    assert ("::warning" in log) == warns
    assert not any(file.exists() for file in outputs.values())
