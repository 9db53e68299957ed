import json

import pytest
from support import ROOT

PIN = ".github/actions/kernelpad/source.txt"
WORKFLOW = ".github/workflows/nvidia_workflow.yml"


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "repository" / ".git").mkdir(parents=True)
    return tmp_path / "repository"


@pytest.fixture
def init(kernelpad, repository):
    def run(*flags):
        files = json.loads(kernelpad("init", "--json", *flags, cwd=repository, expect=0).stdout)["files"]
        return {file["path"]: file["outcome"] for file in files}

    return run


def files_under(folder, pattern):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def test_init_writes_the_workflows_and_actions_that_this_repository_runs(init, repository):
    ours = files_under(ROOT, ".github/workflows/*_workflow.yml") | files_under(ROOT, ".github/actions/kernelpad/**/*")

    assert init() == dict.fromkeys(ours, "created")
    assert files_under(repository, "**/*") == ours
    assert init() == dict.fromkeys(ours, "unchanged")


def test_a_changed_file_is_replaced_only_when_asked(kernelpad, init, repository):
    init()
    (repository / WORKFLOW).write_text("mine")

    done = kernelpad("init", repository, expect=0)
    assert f"kept       {WORKFLOW}" in done.stdout
    assert "--force replaces them" in done.stderr
    assert (repository / WORKFLOW).read_text() == "mine"

    assert init("--force")[WORKFLOW] == "replaced"
    assert (repository / WORKFLOW).read_bytes() == (ROOT / WORKFLOW).read_bytes()


def test_the_source_stays_until_another_is_given(init, repository):
    assert init("--source", "acme/kernelpad@v1")[PIN] == "created"
    init("--force")
    assert (repository / PIN).read_text() == "acme/kernelpad@v1\n"

    assert init("--source", "acme/kernelpad@release/2.0")[PIN] == "replaced"
    assert (repository / PIN).read_text() == "acme/kernelpad@release/2.0\n"


@pytest.mark.parametrize("source", ["acme/kernelpad", "kernelpad@v1", "a/b@", "a/b/c@v1", "a/b@v1\nx=y", "a/b@$(id)"])
def test_a_malformed_source_writes_nothing(kernelpad, repository, source):
    assert "OWNER/REPO@REF" in kernelpad("init", repository, "--source", source, expect=2).stderr
    assert not (repository / ".github").exists()


@pytest.mark.parametrize("ref", ["9f3ab21", "9f3ab21c", "9F3AB21C" * 4])
def test_a_short_hash_is_refused_since_github_cannot_fetch_it(kernelpad, init, repository, ref):
    assert "all 40 digits" in kernelpad("init", repository, "--source", f"acme/kernelpad@{ref}", expect=2).stderr
    assert not (repository / ".github").exists()

    for whole in (ref.ljust(40, "0"), f"refs/tags/{ref}"):
        init("--source", f"acme/kernelpad@{whole}")
        assert (repository / PIN).read_text() == f"acme/kernelpad@{whole}\n"


@pytest.mark.parametrize("link", [WORKFLOW, ".github/actions"])
def test_init_never_writes_through_a_link(kernelpad, repository, tmp_path, link):
    (tmp_path / "elsewhere").mkdir()
    (repository / link).parent.mkdir(parents=True)
    (repository / link).symlink_to(tmp_path / "elsewhere")

    assert f"{link} is not a plain" in kernelpad("init", repository, "--force", expect=2).stderr
    assert files_under(tmp_path / "elsewhere", "**/*") == files_under(repository, "**/*") == {}


def test_init_says_when_the_folder_is_the_wrong_one(kernelpad, tmp_path):
    assert "absent is not a folder" in kernelpad("init", "absent", expect=2).stderr
    assert "not the root of a git repository" in kernelpad("init", tmp_path, expect=0).stderr
