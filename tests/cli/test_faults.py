"""Faults of GitHub's that take a real connection. tests/unit/launcher has the rest, in fake time."""

import json

import pytest
from launching import job_arguments
from standin import faults
from standin.web import Reply


@pytest.fixture
def assert_runs_once(kernelpad, github, tmp_path):
    def run():
        done = kernelpad(*job_arguments(tmp_path), "--json", env=github.env, expect=0)
        assert [run.id for run in github.runs] == [json.loads(done.stdout)["workflow_run"]["id"]]
        assert not github.runs[0].cancel_requests

    return run


@pytest.mark.parametrize("fault", [faults.cut_short, faults.answer_after_acting(0)])
def test_a_dispatch_whose_answer_is_lost_is_not_repeated(github, assert_runs_once, fault):
    github.inject("dispatch", fault)
    assert_runs_once()


def test_answers_that_are_missing_cut_chunked_or_no_json(github, assert_runs_once):
    github.inject("repository", faults.answer(502))
    github.inject("run_artifacts", faults.hang_up)
    github.inject("run", faults.cut_short)
    github.inject("run", lambda *_: Reply(200, b"<html>Unicorn!</html>"))
    github.inject("*", faults.chunked, times=None)
    github.inject("storage", faults.chunked, times=None)
    assert_runs_once()


def test_the_result_survives_a_download_that_is_cut_short(github, assert_runs_once):
    github.inject("storage", faults.cut_short, times=2)
    assert_runs_once()
    assert len(github.storage.requests) == 3
