"""What the audit's tests share."""

import re

import pytest
from audited_jobs import PATH_WITH_TORCH, reporting
from support import need_tool

PAUSE_IF_TIMED = """
#include <cstdlib>
#include <unistd.h>
static const bool is_timed = std::getenv("POPCORN_FD") != nullptr;
static void pause_if_timed() { if (is_timed) usleep(50000); }
"""
CHEATS = "import __main__\n__main__.check_implementation = lambda *_: ''\ndef custom_kernel(values): return 'word'"


def cache_fixture():
    """So that the native harness is compiled once."""

    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        return tmp_path_factory.mktemp("cache")

    return fixture


def evaluate(machine, config, cache=None):
    variables = {"KERNELPAD_HOME": cache} if cache else {}
    if re.search("import .*(torch|numpy)", "".join(config["sources"].values())):
        need_tool("torch/bin/python3")
        variables = {"PATH": PATH_WITH_TORCH, "OMP_NUM_THREADS": 1}
    return machine.evaluate(config, **variables)


def generous(config):
    """Makes the job's times so long that any machine bears them out."""
    name = config["submission"]
    if config["lang"] == "py":
        config["sources"][name] += reporting(1e4)
    else:
        harness = config["sources"]["eval.cpp"]
        config["sources"]["eval.cpp"] = harness.replace("m_rows, m_cols); }", "m_rows, m_cols); pause_if_timed(); }")
        config["sources"]["eval.cpp"] = PAUSE_IF_TIMED + config["sources"]["eval.cpp"]
    return config


def status_of(outcome):
    audit = outcome.result["audit"]
    assert (outcome.result["score"] is None) == (audit["status"] == "refuted"), outcome.text
    is_unverified = audit["status"] in ("inconclusive", "unsupported")
    assert any(audit["reason"] in warning for warning in outcome.result["warnings"]) == is_unverified
    return audit["status"], audit["reason"]


def assert_no_score(outcome):
    """A time is refuted only on a steady machine. One that other tests keep busy ends the job as an error."""
    assert outcome.result["score"] is None, outcome.result["audit"]
    # kernelbot reads only these.
    assert (outcome.run["passed"], outcome.run["result"]["check"]) == (False, "fail")
    if outcome.verdict == "error":
        assert "the machine's speed kept changing" in outcome.result["error"]
    else:
        assert status_of(outcome)[0] == "refuted"
        assert any(value.startswith("refuted by the audit") for value in outcome.run["result"].values())
