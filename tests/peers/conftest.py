import os

import pytest

pytest.register_assert_rewrite("real_bot")

from native import compile_cpp  # noqa: E402
from real_bot import Bot, checkout, postgres, write_task  # noqa: E402
from real_tasks import PLAYED  # noqa: E402
from runner_support import python_job  # noqa: E402
from serving import Service  # noqa: E402
from standin import StandIn  # noqa: E402
from standin.runners import real_runner  # noqa: E402
from support import ROOT, need_tool  # noqa: E402


@pytest.fixture(scope="session")
def problems():
    return checkout("REFERENCE_KERNELS") / "problems"


@pytest.fixture(scope="session")
def played_driver(tmp_path_factory):
    """The variable with which the runner finds one GPU, the played device."""
    folder = tmp_path_factory.mktemp("driver")
    sources = [PLAYED / "driver.cc", ROOT / "tests" / "gpu" / "emulator" / "driver.cc"]
    compile_cpp(folder, "-shared", "-fPIC", "-DAPI(name)=cu##name", *sources, "-o", "libcuda.so.1")
    return {"LD_LIBRARY_PATH": folder}


@pytest.fixture(scope="session")
def played_device(played_driver):
    """The variables with which a job finds that GPU and PyTorch for the CPU."""
    return {**played_driver, "PATH": f"{need_tool('torch/bin')}:{os.environ['PATH']}", "OMP_NUM_THREADS": 1}


@pytest.fixture(scope="session")
def database():
    checkout("KERNELBOT")
    with postgres() as variables:
        yield variables


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("peers")


@pytest.fixture(scope="module")
def github(folder):
    """The bot is slow to start, so a module's tests share it, the service and this stand-in."""
    with StandIn(folder) as stand_in:
        # Ranked submissions have a secret seed, which only a private repository may be sent.
        stand_in.is_private = True
        yield stand_in


@pytest.fixture
def with_real_runner(github):
    github.runner = real_runner


@pytest.fixture(scope="module")
def service(folder, github):
    """The bot has no name for a CPU, so the GPU that it calls NVIDIA needs no device here."""
    (folder / "kernelpad.yml").write_text(
        "gpus: {NVIDIA: {runtime: CPU}, B200_Nebius: {workflow: nvidia_workflow.yml}}\n"
    )
    with Service(folder, env=github.env) as running:
        yield running


@pytest.fixture(scope="module")
def bot_variables(database, service):
    return {**database, **service.env, "KERNELPAD_SERVER": service.url}


@pytest.fixture(scope="module")
def bot(folder, bot_variables):
    with Bot(folder, "kernelpad", bot_variables) as running:
        yield running


@pytest.fixture
def board(bot, tmp_path, with_real_runner):
    """A leaderboard whose task needs no PyTorch. Its submissions define run(case), which returns an error or None."""
    return bot.add_leaderboard(write_task(python_job(), tmp_path / "quick"))
