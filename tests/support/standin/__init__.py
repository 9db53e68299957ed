"""A GitHub on loopback: the Actions API on one origin and artifact storage on another.

    with StandIn(tmp_path) as github:
        kernelpad("run", task, "--gpu", "CPU", env=github.env, expect=0)
        assert len(github.runs) == 1

Each dispatch starts `github.runner` in a thread: the real kernelpad-runner, unless a test gives a cheaper one.
`github.inject` puts a fault in front of a route. `github.calls` holds every API request.
"""

from . import faults
from .github import StandIn
from .proxy import TunnelProxy
from .runners import real_runner, result_json, scripted
from .state import Run, Workflow
from .zips import upload_zip

__all__ = [
    "Run",
    "StandIn",
    "TunnelProxy",
    "Workflow",
    "faults",
    "real_runner",
    "result_json",
    "scripted",
    "upload_zip",
]
