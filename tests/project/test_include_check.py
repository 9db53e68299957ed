"""`scripts/lint includes` can fail, for each of its rules."""

import sys

import pytest
from support import ROOT, run_program

SOUND = {
    "github/client.hpp": '"common/http/client.hpp"',
    "common/http/client.cpp": "<boost/beast/http.hpp>",
    "launcher/cli/run.cpp": '"launcher/results/report.hpp"',
    "launcher/results/report.hpp": '"launcher/task/task.hpp"',
    "runner/main.cpp": '"github/client.hpp"',
    "runner/harness/kernelpad/harness.hpp": '"case.hpp"',
}


def check(root, includes, expect):
    for file, header in includes.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(f"// A file.\n#include {header}\n")
    return run_program([sys.executable, ROOT / "scripts" / "check_includes.py"], cwd=root, env={}, expect=expect)


def test_sound_includes_pass_but_an_empty_folder_does_not(tmp_path):
    assert "holds no sources" in check(tmp_path, {}, expect=1).stderr
    assert check(tmp_path, SOUND, expect=0).stdout == ""


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("common/a.cpp", '"github/client.hpp"', "common may not include github"),
        ("github/a.hpp", "<launcher/task/task.hpp>", "github may not include launcher"),
        ("launcher/a.cpp", '"runner/a.hpp"', "launcher may not include runner"),
        ("runner/eval/a.cpp", '"launcher/a.hpp"', "runner may not include launcher"),
        ("launcher/launch/a.hpp", '"github/timings.hpp"', "every backend alike"),
        ("launcher/service/jobs/a.cpp", '"launcher/backends/local/a.hpp"', "every backend alike"),
        ("runner/a.cpp", '"common/../launcher/a.hpp"', "from the repository's root"),
        ("runner/harness/kernelpad/a.hpp", '"common/text.hpp"', "must stand alone"),
        ("common/http/client.hpp", "<boost/beast.hpp>", "only common/http/"),
        ("common/http/server.hpp", '"common/http/paced_socket.hpp"', "only common/http/"),
        ("launcher/cli/a.cpp", "<CLI/CLI.hpp>", "only launcher/cli/flags"),
        ("launcher/a.cpp", "<yaml-cpp/yaml.h>", "only launcher/settings/"),
        ("launcher/a.cpp", "<sqlite3.h>", "only launcher/traces/"),
    ],
)
def test_a_wrong_include_is_named_with_its_line(tmp_path, file, header, fault):
    (line,) = check(tmp_path, SOUND | {file: header}, expect=1).stdout.splitlines()

    assert line.startswith(f"{file}:2: {header[1:-1]}: ")
    assert fault in line


def test_each_step_of_a_cycle_between_folders_is_named(tmp_path):
    lines = check(tmp_path, SOUND | {"launcher/task/task.cpp": '"launcher/cli/flags.hpp"'}, expect=1).stdout

    files = sorted(line.split(":")[0] for line in lines.splitlines())
    assert files == ["launcher/cli/run.cpp", "launcher/results/report.hpp", "launcher/task/task.cpp"]
