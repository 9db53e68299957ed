"""An author's tools: `new`, `--emit`, `--sanitize`, guard bytes, and the page that joins them."""

import functools
import json
import os
import re
import zipfile

import pytest
from reported_times import git
from runner_support import native_job
from standin import StandIn, real_runner
from support import KERNELPAD, ROOT, clean_environment, need_program, run_program


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Shared, so that the harness is compiled once for each set of flags."""
    return {"KERNELPAD_HOME": tmp_path_factory.mktemp("cache")}


def files_in_build_output(result):
    [artifact] = (one for one in result["artifacts"] if one["name"] == "build-output")
    with zipfile.ZipFile(artifact["archive_download_url"].removeprefix("file://")) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.skipif(
    not os.environ.get("KERNELPAD_TEST_ALL"), reason="each of its commands has a quicker test of its own"
)
def test_the_manuals_commands_run(tmp_path, cache):
    git(tmp_path, "init", "-q")
    git(tmp_path, "config", "user.name", "test")
    git(tmp_path, "config", "user.email", "test@localhost")
    environment = clean_environment(tmp_path / "home", **cache)
    environment["PATH"] = f"{KERNELPAD.parent}:{environment['PATH']}"
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/loop.md").read_text(), re.DOTALL)
    # The fewest rounds that can decide keep the test short, and its length independent of the machine's noise.
    *commands, gate = re.sub(r"kernelpad (sweep|gate) ", r"\g<0>--rounds 7 ", "".join(blocks)).splitlines()

    shown = "".join(run_program(["sh", "-c", one], cwd=tmp_path, env=environment, expect=0).stdout for one in commands)
    gated = run_program(["sh", "-c", gate], cwd=tmp_path, env=environment, timeout=900)

    for words in ("under ASan", "GB/s", "submission.cpp TILE=32", "profile-data", "build-output"):
        assert words in shown
    assert git(tmp_path, "status", "--porcelain", "transpose") == "M transpose/submission.cpp"
    # Which tile is faster is up to the machine.
    assert gated.returncode in (0, 1), gated.stderr
    assert re.search(r"rows: 512.*% to .*(same|faster|slower|undecided)", gated.stdout)


def test_a_new_python_task_passes(kernelpad):
    files = json.loads(kernelpad("new", "task", "--lang", "py", "--json", expect=0).stdout)["files"]

    assert files == ["reference.py", "submission.py", "task.yml"]
    assert "warning" not in kernelpad("check", "task", expect=0).stdout
    kernelpad("run", "task", "--local", "--mode", "leaderboard", "-D", "TILE=5", expect=0)
    assert "warning" not in kernelpad("run", "task", "--local", "--mode", "profile", expect=0).stdout


@pytest.mark.parametrize(
    ("lang", "compiler", "emit", "sign"),
    [("cu", "nvcc", "ptx", ".entry"), ("hip", "hipcc", "asm", "s_endpgm"), ("cpp", "g++", "asm", "custom_kernel")],
)
def test_a_new_native_task_builds_and_emits(kernelpad, cache, lang, compiler, emit, sign):
    need_program(compiler)
    kernelpad("new", "task", "--lang", lang, expect=0)
    assert "warning" not in kernelpad("check", "task", expect=0).stdout
    arch = ("--arch", "gfx908") if lang == "hip" else ()

    done = kernelpad(
        "run", "task", "--local", "--mode", "compile", "--emit", emit, *arch, "--json", env=cache, expect=0
    )

    result = json.loads(done.stdout)
    [(name, text)] = files_in_build_output(result).items()
    assert name == f"submission.{lang}.{emit}" and sign in text
    kernels = [one for one in result["runs"]["compile"]["resources"] if "transpose" in one["name"]]
    assert [one["stack_bytes"] for one in kernels] == ([] if lang == "cpp" else [0])


def test_sass_comes_from_cuobjdump_and_travels_as_an_artifact(kernelpad, tmp_path):
    need_program("nvcc")
    tool = tmp_path / "tools/cuobjdump"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\ntest -s "$2" && echo "asked for $1"\n')
    tool.chmod(0o755)
    job = native_job(lang="cu", mode="compile", sources={"submission.cu": "int main() {}"})
    (tmp_path / "job.json").write_text(json.dumps(job))
    runner = functools.partial(real_runner, PATH=f"{tool.parent}:{os.environ['PATH']}")

    with StandIn(tmp_path, runner) as github:
        kernelpad("run", "--config", "job.json", "--gpu", "NVIDIA", "--emit", "sass", env=github.env, expect=0)
        kernelpad("download", str(github.runs[0].id), "build-output", "--dir", "out", env=github.env, expect=0)

    assert (tmp_path / "out/submission.cu.sass").read_text() == "asked for -sass\n"


def test_new_replaces_nothing(kernelpad, tmp_path):
    (tmp_path / "task").mkdir()
    (tmp_path / "task/task.yml").write_text("mine")

    assert "task.yml exists already" in kernelpad("new", "task", "--lang", "cpp", expect=2).stderr
    assert [path.read_text() for path in (tmp_path / "task").iterdir()] == ["mine"]
    assert "py, cu, hip, cpp" in kernelpad("new", "other", expect=2).stderr


@pytest.mark.parametrize(
    ("bug", "flags", "verdict", "words"),
    [
        ("output[rows * cols + 1] = 0;", [], "wrong_answer", "past the end of a Buffer of 4 bytes, at byte 8"),
        ("[[maybe_unused]] volatile float x = input[rows * cols];", ["--sanitize"], "crashed", "heap-buffer-overflow"),
        ("[[maybe_unused]] volatile int x = rows + 2147483647;", ["--sanitize"], "crashed", "integer overflow"),
    ],
    ids=["guard bytes", "ASan", "UBSan"],
)
def test_a_kernel_with_right_output_and_a_bug_fails(kernelpad, tmp_path, cache, bug, flags, verdict, words):
    kernelpad("new", "task", "--lang", "cpp", expect=0)
    kernel = tmp_path / "task/submission.cpp"
    kernel.write_text(kernel.read_text().replace("int cols) {", "int cols) {" + bug))

    text = kernelpad("run", "task", "--local", *flags, env=cache, expect=1).stdout

    assert f"Verdict: {verdict}" in text and words in text


@pytest.mark.parametrize(
    ("lang", "flags", "cause"),
    [
        ("cpp", ["--emit", "ptx"], "a cpp task cannot emit ptx"),
        ("cu", ["--emit", "ptx,asm"], "a cu task cannot emit asm"),
        ("py", ["--emit", "asm"], "a py task cannot emit asm"),
        ("cu", ["--emit", "cubin"], "use one of: ptx, sass, asm"),
        ("cu", ["--emit", "ptx", "--mode", "private"], "artifacts are public"),
        ("cpp", ["--sanitize", "--mode", "benchmark"], "only a job in mode test"),
        ("hip", ["--sanitize"], "no sanitizer for a hip task"),
        ("py", ["--sanitize"], "no sanitizer for a py task on CPU"),
    ],
)
def test_what_a_task_cannot_have_is_refused(kernelpad, lang, flags, cause):
    kernelpad("new", "task", "--lang", lang, expect=0)

    assert cause in kernelpad("run", "task", "--local", *flags, expect=2).stderr


def test_a_runner_that_knows_no_sanitizer_gives_an_error(kernelpad, github):
    kernelpad("new", "task", "--lang", "cpp", expect=0)

    assert "knows no sanitizer" in kernelpad("run", "task", "--sanitize", env=github.env, expect=3).stdout
