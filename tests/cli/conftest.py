import json

import pytest
from reported_times import commit_all, write_task


@pytest.fixture
def answer(kernelpad):
    """Runs a command with --json, and gives the document that it prints."""
    return lambda *arguments, expect=0, **more: json.loads(
        kernelpad(*arguments, "--json", expect=expect, **more).stdout
    )


@pytest.fixture
def checkout(tmp_path):
    """A git checkout whose one commit has the task tasks/one."""
    write_task(tmp_path / "checkout/tasks/one")
    commit_all(tmp_path / "checkout")
    return tmp_path / "checkout"
