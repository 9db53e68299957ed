"""Files as editors, shells and spreadsheets save them, and as people mistype them."""

import codecs
import gzip
import json
import os
import shutil

import pytest
import yaml
from stored_results import timed_result
from support import EXAMPLES, ROOT, need_program
from traces import kineto, training_step

SAVINGS = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
}

TASK = """\
name: café 😀
lang: py
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - name: eval.py
    source: prüf ung.py
config:
  main: eval.py
tests:
  - {size: 127, seed: 1}
benchmarks:
  - {size: 1024, seed: 2}
"""
JOB = {
    "task.yml": TASK,
    "prüf ung.py": 'print("µs")\n',
    "submission.py": "#!POPCORN gpu Größe\nanswer = '四十二'\n",
    "kernelpad.yml": "gpus:\n  Größe: {runtime: CUDA}\n",
}
KERNELS = 'Kernel_Name,Start_Timestamp,End_Timestamp\n"scale<é😀>(int, int)",1000,5000\n'


@pytest.fixture
def save(tmp_path):
    def write(files, saving=str.encode):
        for name, text in files.items():
            (tmp_path / name).write_bytes(saving(text))

    return write


# All readers share one decoder, so by default only the task is tried in every way.
@pytest.fixture(params=SAVINGS if os.environ.get("KERNELPAD_TEST_ALL") else ["powershell"])
def saving(request):
    return SAVINGS[request.param]


@pytest.mark.parametrize("saving", SAVINGS, indirect=True)
def test_a_task_its_sources_and_the_settings_give_the_same_job(kernelpad, save, saving):
    save(JOB, saving)
    done = kernelpad("pack", ".", expect=0)

    config = json.loads(done.stdout)
    assert (config["task_name"], config["runtime"], done.stderr) == ("café 😀", "CUDA", "")
    assert config["sources"] == {"submission.py": JOB["submission.py"], "eval.py": JOB["prüf ung.py"]}


@pytest.mark.parametrize("style", [{"default_flow_style": True}, {"default_flow_style": False, "indent": 6}])
def test_block_and_flow_style_give_the_same_job(kernelpad, save, style):
    task = TASK.replace("café ", "café\u00a0")
    save(JOB | {"task.yml": task})
    expected = kernelpad("pack", ".", expect=0).stdout

    rewritten = yaml.dump(yaml.safe_load(task), sort_keys=False, explicit_start=True, explicit_end=True, **style)
    save({"task.yml": rewritten + "\n  \n---\n# nothing more\n\n"})

    assert kernelpad("pack", ".", expect=0).stdout == expected


def test_a_config_with_every_key_comes_back_the_same_and_without_a_warning(kernelpad, save, saving):
    save(JOB)
    options = ["--mode", "benchmark", "--profile", "--benchmark", "0", "--profiler", "torch", "--trace-id", "é"]
    expected = kernelpad("pack", ".", *options, "--trace-metadata", "launch", expect=0).stdout
    save({"my config.json": json.dumps(json.loads(expected), indent=2, ensure_ascii=False) + "\n\n"}, saving)

    done = kernelpad("pack", "--config", "my config.json", expect=0)

    assert (done.stdout, done.stderr) == (expected, "")


def test_results_and_records_read_the_same(kernelpad, save, saving, tmp_path):
    result = json.dumps(timed_result({"size: 1": 1500.0}, task="café 😀"), indent=2, ensure_ascii=False) + "\n"
    save({"clean.json": result})
    expected = kernelpad("report", "clean.json", "--records", "records", expect=0).stdout
    [records] = (tmp_path / "records").glob("*.json")
    rows = "".join(json.dumps(record) + "\n\n" for record in json.loads(records.read_text()))
    saved = {"result.json": result, "records.json": records.read_text(), "rows.json": rows}
    save(saved, saving)

    assert kernelpad("report", "result.json", expect=0).stdout == expected
    for name in saved:
        comparison = json.loads(kernelpad("compare", "clean.json", name, "--json", expect=0).stdout)
        assert ([case["after_ns"] for case in comparison["cases"]], comparison["warnings"]) == ([1500], [])


def test_a_file_of_records_given_to_the_wrong_command_is_recognised(kernelpad, save, tmp_path):
    save({"result.json": json.dumps(timed_result({"size: 1": 1.0}, task="café"))})
    kernelpad("report", "result.json", "--records", "records", expect=0)
    sheet, records = sorted((tmp_path / "records").glob("*.*"))

    assert "give the .json file beside it" in kernelpad("compare", sheet, records, expect=2).stderr
    assert "`kernelpad compare` reads records" in kernelpad("report", records, expect=2).stderr


def test_profiler_files_give_the_same_trace(kernelpad, save, saving, tmp_path):
    # In UTF-16 this takes more than one read.
    step = kineto(training_step()).replace("addmm", "é😀").replace("[", "[" + " \n" * 180_000, 1)
    files = {"my step.json": step, "kernels.csv": KERNELS + "\n\n"}
    traces = []
    for way in (str.encode, saving, lambda text: gzip.compress(saving(text), 1)):
        save(files, way)
        kernelpad("trace", *files, "-o", "out.json", "--trace-id", "same", expect=0)
        traces.append((tmp_path / "out.json").read_text())

    assert "scale<é😀>(int, int)" in traces[0]
    assert "aten::é😀" in traces[0]
    assert len(set(traces)) == 1


def test_folders_are_read_without_the_twins_that_macos_adds(kernelpad, save, tmp_path):
    (tmp_path / "in").mkdir()
    save({"in/result.JSON": json.dumps(timed_result({"size: 1": 1.0})), "in/._result.json": "\0\5\26\7"})
    save({"in/7_kernel_trace.csv.gz": KERNELS}, lambda text: gzip.compress(text.encode()))
    save({"in/._7_kernel_trace.csv": "\0\5\26\7"})

    kernelpad("compare", "in", "in", expect=0)
    assert "scale" in kernelpad("trace", "in", "-o", "out.json", expect=0).stdout


@pytest.mark.parametrize(
    ("old", "new", "error", "hint"),
    [
        ("benchmarks:", "benchmark:", "task.yml:11: unknown key 'benchmark'", "did you mean 'benchmarks'?"),
        ("    source:", "    sorce:", "task.yml:5: 'source' is missing", "'sorce' at ./task.yml:6"),
        ("main: eval.py", "main: Eval.py", "task.yml:8: main names 'Eval.py'", "did you mean 'eval.py'?"),
        ("prüf ung.py", "Prüf Ung.py", "task.yml:6: cannot read", "did you mean 'prüf ung.py'?"),
        ("prüf ung.py", "..\\eval.py", "task.yml:6: cannot read", "with /"),
        ("@SUBMISSION@", "@submission@", "task.yml:4: cannot read", "did you mean '@SUBMISSION@'?"),
        ('"@SUBMISSION@"', "@SUBMISSION@", "column 35, near '@SUBMISSION@}'", "needs single quotes"),
        ("  main", "\tmain", "task.yml:8: ", "not tabs"),
        ("  main", "\u00a0\u00a0main", "task.yml:8: unknown key '\u00a0\u00a0main' (with the character U+00A0)", ""),
        ("lang: py", "lang:\u00a0py", "not valid YAML", "no-break spaces"),
        (
            "name: café",
            "```yaml\nname: café",
            "task.yml:1: not valid YAML: unknown token at column 1, near '```yaml'",
            "",
        ),
        ("benchmarks:", "category: 'scan\nbenchmarks:", "task.yml:11: not valid YAML: a quote is never closed", ""),
        ("benchmarks:", "---\nbenchmarks:", "task.yml:12: a second YAML document", "remove the ---"),
        ("name: café", " name: café", "task.yml:2: a second YAML document", "indent"),
    ],
    ids=lambda value: value[:16],
)
def test_a_typo_in_a_task_is_named_with_its_cure(kernelpad, save, old, new, error, hint):
    save(JOB | {"task.yml": TASK.replace(old, new, 1)})

    failure = json.loads(kernelpad("pack", ".", "--json", expect=2).stdout)

    assert error in failure["error"]
    assert hint in failure["hint"]


def test_other_typos_around_a_task_get_a_suggestion(kernelpad, save, tmp_path):
    save(JOB | {"kernelpad.yml": "gpus:\n  MI300: {runer: pool}\n"})
    assert "kernelpad.yml:2: unknown key 'runer' in MI300\nhint: did you mean 'runner'?" in (
        kernelpad("pack", ".", expect=2).stderr
    )

    (tmp_path / "task.yml").rename(tmp_path / "task.yaml")
    assert "did you mean 'task.yaml'?" in kernelpad("check", ".", expect=2).stderr


def test_a_code_page_is_not_guessed(kernelpad, save):
    save({"task.yml": "lang: py\nname: café\n", "a.json": '{\n\n"name": "café"}'}, lambda text: text.encode("cp1252"))

    assert "task.yml:2: not UTF-8 text (byte 0xe9)" in kernelpad("check", ".", expect=2).stderr
    assert "a.json:3: not UTF-8 text (byte 0xe9)" in kernelpad("report", "a.json", expect=2).stderr


def test_what_a_job_will_not_get_is_warned_of(kernelpad, save):
    task = TASK.replace("config:", "  - {name: eval.py, source: submission.py}\nconfig:") + "tests: [{size: 3}]\n"
    directives = "#!/usr/bin/python3\n#!POPCORN leaderboard add\n#!POPCORN gup MI300\n#!popcorn gpu MI300\n"
    save(JOB | {"task.yml": task, "submission.py": directives, "kernelpad.yml": "ref: a\nref: b\n"})

    done = kernelpad("pack", "task.yml", expect=0)

    assert json.loads(done.stdout)["tests"] == [{"size": 3}]
    assert done.stderr.replace("warning: ", "").splitlines() == [
        "kernelpad.yml:2: 'ref' is given again, so its value at kernelpad.yml:1 is ignored",
        "task.yml:14: 'tests' is given again, so its value at task.yml:10 is ignored",
        "task.yml:7: the file 'eval.py' is given again, so its earlier source is ignored",
        "submission.py:3: 'gup' makes no directive, so the line is ignored; did you mean 'gpu'?",
        "submission.py:4: '#!popcorn' makes no directive, so the line is ignored; did you mean '#!POPCORN'?",
    ]


CONFIG = """\
{
  "lang": "py", "mode": "test", "main": "a.py",
  "sources": {
    "a.py": "print(\\"}\\")"
  },
  "tests": [
    {"size": 1},
    {"size": 2}
  ],
  "test_timeout": 60
}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("60", '"60"', "config.json:10: config.test_timeout must be a whole number"),
        ("60", "0", "config.json:10: test_timeout must be 1 to"),
        ('"py"', '"python"', "config.json:2: config.lang is the unknown language 'python'"),
        ('"a.py":', '"../a.py":', "config.json:4: the file name '../a.py' leaves the folder"),
        ('"size": 2', '"size": "a;b"', "config.json:8: the case 'size: a;b'"),
        ('"lang"', '"lnag"', "config.json:2: the unknown key 'lnag' is ignored; did you mean 'lang'?"),
        ("60", "60 # seconds", "line 10, column 22, near '#'"),
        ("60", "None", "line 10, column 19, near 'None'"),
        ('"test"', "“test”", "line 2, column 25, near '“test”' (with the character U+201C)"),
        (CONFIG, "\n", "config.json is not valid JSON: it is empty"),
    ],
    ids=lambda value: value[:16],
)
def test_a_typo_in_a_config_is_named_with_its_line(kernelpad, save, old, new, message):
    save({"config.json": CONFIG.replace(old, new)})

    assert message in kernelpad("pack", "--config", "config.json", expect=2).stderr


def test_a_config_may_have_comments_and_trailing_commas(kernelpad, save):
    save({"config.json": CONFIG.replace("60", "60, // seconds")})

    assert json.loads(kernelpad("pack", "--config", "config.json", expect=0).stdout)["test_timeout"] == 60


def test_utf_16_without_its_mark_is_not_guessed(kernelpad, save):
    save({"task.yml": TASK, "kernels.csv": KERNELS}, lambda text: text.encode("utf-16-le"))

    assert "only with a byte order mark" in kernelpad("check", ".", expect=2).stderr
    assert "only with a byte order mark" in kernelpad("trace", "kernels.csv", "-o", "out.json", expect=2).stderr


def test_a_config_may_have_unknown_keys_but_a_near_miss_is_warned_of(kernelpad, save):
    save({"config.json": CONFIG.replace('"test_timeout"', '"colour": 1, "mode": "compile",\n"test_timout"')})

    done = kernelpad("pack", "--config", "config.json", expect=0)

    assert json.loads(done.stdout)["test_timeout"] == 180
    assert done.stderr.splitlines() == [
        "warning: config.json:11: the unknown key 'test_timout' is ignored; did you mean 'test_timeout'?",
        "warning: config.json:10: 'mode' is given again, so its value at config.json:2 is ignored",
    ]


def test_a_damaged_row_of_records_is_named_by_its_line_in_the_file(kernelpad, save):
    save({"rows.json": '\ufeff{"metric": {}}\n\n\ufeff{"metric": {}}\n{"metric": \n'})

    assert "at line 4, column" in kernelpad("compare", "rows.json", "rows.json", expect=2).stderr


@pytest.fixture
def odd_places(tmp_path):
    (tmp_path / "tëmp files").mkdir()
    return {"KERNELPAD_HOME": tmp_path / "kernelpad høme", "TMPDIR": tmp_path / "tëmp files"}


@pytest.mark.parametrize("example", ["prefix-sum-python", "softmax-cpp"])
def test_a_job_runs_among_paths_with_spaces_and_accents(kernelpad, tmp_path, odd_places, example):
    folder = shutil.copytree(EXAMPLES, tmp_path / "my tâches") / example
    task = (folder / "task.yml").read_text()
    if "config" not in yaml.safe_load(task):
        listed = ""
        for file in (ROOT / "launcher/task/python").glob("*.py"):
            shutil.copy(file, folder)
            listed += f"  - {{name: {file.name}, source: {file.name}}}\n"
        task = task.replace("files:\n", "config: {main: eval.py}\nfiles:\n" + listed)
    harness = next(file["name"] for file in yaml.safe_load(task)["files"] if file["name"].startswith("eval."))
    for use in ("name: ", "main: ", "sources: ["):
        task = task.replace(use + harness, f"{use}mon éval{harness.removeprefix('eval')}")
    (folder / "task.yml").write_text(task)
    [submission] = folder.glob("submission.*")
    kernel = submission.rename(folder / f"mein Versuch 試{submission.suffix}")

    done = kernelpad("run", "--local", folder, kernel, "--json", env=odd_places, expect=0)

    assert "mon éval" in json.dumps(json.loads(done.stdout)["runs"], ensure_ascii=False)


def test_nvcc_builds_among_paths_with_spaces_and_accents(kernelpad, save, odd_places):
    need_program("nvcc")
    config = {"lang": "cu", "mode": "compile", "arch": "90a", "sources": {"mon éval.cu": "int main() {}"}}
    save({"job.json": json.dumps(config)})

    done = kernelpad("run", "--local", "--config", "job.json", "--json", env=odd_places, expect=0)

    assert "mon éval" in json.dumps(json.loads(done.stdout)["runs"], ensure_ascii=False)
