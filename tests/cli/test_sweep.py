"""Many variants in one job, and `kernelpad sweep`."""

import json

import pytest
from reported_times import write_kernel, write_task
from serving import Service
from standin import StandIn

BY_DEFINES = "n * int(os.environ['A']) * int(os.environ.get('B', 1))"


@pytest.fixture
def task(tmp_path):
    write_kernel(tmp_path / "k.py", BY_DEFINES)
    return write_task(tmp_path / "task")


def test_every_file_runs_with_every_combination_and_the_best_comes_first(kernelpad, task):
    done = kernelpad("sweep", task, "k.py", "-D", "A=4,2", "-DB=1,2", "--rounds", 7, "--local", "--json", expect=0)

    result = json.loads(done.stdout)
    variants = result["variants"]
    assert [(one["name"], one["time_ns"], one["verdict"]) for one in variants] == [
        ("k.py A=2 B=1", 6, "passed"),
        ("k.py A=4 B=1", 12, "passed"),
        ("k.py A=2 B=2", 12, "passed"),
        ("k.py A=4 B=2", 24, "passed"),
    ]
    assert [one["within_noise"] for one in variants] == [True, False, False, False]
    assert variants[3]["change"]["low_percent"] == pytest.approx(300)
    assert variants[0]["cases"] == [{"spec": "n: 3", "times_ns": [6] * 7}]
    assert (result["defines"], result["submission"]["name"]) == ({"A": "2", "B": "1"}, "k.py")
    assert result["runs"]["benchmark"]["cases"][0]["mean_ns"] == 6
    assert json.loads(kernelpad("report", "@last", "--json", expect=0).stdout)["variants"] == variants


@pytest.mark.parametrize(
    "values",
    [
        ["Tile<8,4>", "Pair<Tile<1,2>, Tile <3,4>>", "f(1,g(2,3))", "{1,2}", "a[1,2]", '"a,\\",b"', "(a<b)", "(a>b)"],
        ["1<<4", "256>>2", "<", ">", "x<=1", "x>=1", "a<b", "p->q", "(", "1'000", "2'000"],
    ],
    ids=["enclosed", "not brackets"],
)
def test_a_comma_in_brackets_or_after_a_backslash_is_part_of_its_value(kernelpad, task, github, values):
    kernelpad("sweep", task, "k.py", "-D", "A=8\\,4," + ",".join(values), env=github.env)

    assert [variant["defines"]["A"] for variant in github.runs[0].config["variants"]] == ["8,4", *values]


def test_the_help_says_how_to_write_a_comma(kernelpad):
    assert "in brackets, or written as \\," in " ".join(kernelpad("sweep", "--help", expect=0).stdout.split())


REMEMBERS = {
    "py": """
from reference import ref_kernel
answers = {}
def custom_kernel(matrix):
    return answers.get(len(matrix)) or answers.setdefault(len(matrix), ref_kernel(matrix))
""",
    "cpp": """
#include <algorithm>
#include <map>
#include <vector>
void custom_kernel(const float* input, float* output, int rows, int cols) {
    static std::map<std::pair<int, int>, std::vector<float>> answers;
    std::vector<float>& answer = answers[{rows, cols}];
    for (int i = answer.size(); i < rows * cols; ++i) answer.push_back(input[i % rows * cols + i / rows]);
    std::ranges::copy(answer, output);
}
""",
}


@pytest.mark.parametrize("lang", REMEMBERS)
def test_a_variant_that_remembers_its_answer_fails_in_a_built_in_harness(kernelpad, tmp_path, lang):
    kernelpad("new", "new", "--lang", lang, expect=0)
    (tmp_path / f"remembers.{lang}").write_text(REMEMBERS[lang])

    done = kernelpad("sweep", "new", f"remembers.{lang}", "--rounds", 1, "--local", "--json", expect=1)

    runs = json.loads(done.stdout)["variants"][0]["runs"]
    assert {key: run["verdict"] for key, run in runs.items()} == {"test": "passed", "benchmark": "wrong_answer"}


def test_rounds_use_the_ranked_stage_of_a_tasks_own_harness(kernelpad, task, tmp_path):
    write_kernel(tmp_path / "k.py", "7 if __import__('sys').argv[1] == 'leaderboard' else 1")

    done = kernelpad("sweep", task, "k.py", "--rounds", 1, "--local", "--json", expect=0)

    assert json.loads(done.stdout)["variants"][0]["time_ns"] == 7


def test_each_round_has_a_seed_of_its_own_that_all_variants_share(kernelpad, task, tmp_path):
    write_kernel(tmp_path / "k.py", "1 + int(os.environ.get('POPCORN_SEED', 0))")

    done = kernelpad("sweep", task, "k.py", "-D", "V=a,b", "--rounds", 3, "--local", "--json", expect=0)

    first, second = (one["cases"][0]["times_ns"] for one in json.loads(done.stdout)["variants"])
    assert first == second and len(set(first)) == 3


def test_a_harness_that_ranks_only_its_last_case_is_timed_on_that_one(kernelpad, task):
    def change(name, old, new):
        (task / name).write_text((task / name).read_text().replace(old, new))

    change("eval.py", ".splitlines()", ".splitlines()[-1:]")
    change("eval.py", "submission.time(", "submission.custom_kernel(")
    change("task.yml", "files:", "ranking_by: mean\nfiles:\n  - {name: reference.py, source: reference.py}")
    (task / "reference.py").write_text("def ref_kernel(n, start): return 9 * n")
    (task / "submission.py").write_text("def custom_kernel(n, start): return n")

    done = kernelpad("sweep", task, task / "submission.py", "--rounds", 2, "--local", "--json", expect=0)

    assert json.loads(done.stdout)["variants"][0]["cases"] == [{"spec": "n: 3", "times_ns": [3, 3]}]


def test_too_few_rounds_are_not_taken_for_a_tie(kernelpad, task):
    text = kernelpad("sweep", task, "k.py", "-D", "A=1,3", "--rounds", 1, "--local", expect=0).stdout

    assert "too few rounds to tell" in text and "within noise" not in text


def test_a_variant_that_fails_costs_the_others_nothing(kernelpad, task, tmp_path):
    kernels = {
        "wrong.py": "None",
        "broken.py": "(",
        "late.py": "1 if n == 1 else os.abort()",
        "*good*.py": "5",
        "twin.py": "5",
    }
    for name, time in kernels.items():
        write_kernel(tmp_path / name, time)

    text = kernelpad("sweep", task, *kernels, "--rounds", 7, "--local", expect=0).stdout

    variants = json.loads(kernelpad("report", "@last", "--json").stdout)["variants"]
    assert [one["verdict"] for one in variants] == ["passed", "passed", "wrong_answer", "compile_error", "crashed"]
    assert [list(one["runs"]) for one in variants[2:]] == [["test"], ["test"], ["test", "benchmark"]]
    assert "it is *wrong*" in text and "SyntaxError" in text and "SIGABRT" in text
    assert any("twin.py" in line and "within noise" in line for line in text.splitlines())
    assert "| \\*good\\*.py" in kernelpad("report", "@last", "--format", "markdown").stdout
    kernelpad("sweep", task, "wrong.py", "broken.py", "--local", expect=1)


def test_rounds_interleave_and_change_their_order(kernelpad, task, tmp_path):
    write_kernel(tmp_path / "clock.py", "start")

    done = kernelpad("sweep", task, "clock.py", "-D", "V=a,b", "--rounds", 4, "--local", "--json", expect=0)

    variants = json.loads(done.stdout)["variants"]
    starts = sorted((time, one["defines"]["V"]) for one in variants for time in one["cases"][0]["times_ns"])
    assert "".join(name for _, name in starts) == "abbabaab"


def test_a_variant_cannot_see_the_files_of_another(kernelpad, task, tmp_path):
    write_kernel(tmp_path / "count.py", "len(__import__('glob').glob(os.environ['ROOT'] + '/*/task/eval.py'))")
    (tmp_path / "jobs").mkdir()
    arguments = ("count.py", "-D", f"ROOT={tmp_path}/jobs", "-D", "V=a,b", "--rounds", 1, "--local", "--json")

    result = json.loads(kernelpad("sweep", task, *arguments, env={"TMPDIR": tmp_path / "jobs"}).stdout)

    if result["isolation"] != "bubblewrap":
        pytest.skip("this machine has no namespaces")
    assert [one["time_ns"] for one in result["variants"]] == [1, 1]


def test_a_sweep_is_one_dispatch_directly_and_through_the_service(kernelpad, task, tmp_path):
    arguments = ("sweep", task, "k.py", "-D", "A=2,1", "--rounds", 1, "--json")
    with StandIn(tmp_path) as github, Service(tmp_path, env=github.env) as service:
        direct = kernelpad(*arguments, env=github.env, expect=0)
        served = kernelpad(*arguments, "--server", service.url, env={"KERNELPAD_API_TOKEN": service.token}, expect=0)

    assert len(github.runs) == 2
    for done in (direct, served):
        assert [one["time_ns"] for one in json.loads(done.stdout)["variants"]] == [3, 6]


def test_a_runner_that_knows_no_variants_gives_an_error(kernelpad, task, github):
    done = kernelpad("sweep", task, "k.py", "-D", "A=1,2", "--json", env=github.env, expect=3)

    result = json.loads(done.stdout)
    assert "does not know variants" in result["error"] and result["runs"] == {}


def test_run_takes_a_define(kernelpad, task):
    done = kernelpad("run", task, "k.py", "-D", "A=7", "--mode", "benchmark", "--local", "--json", expect=0)

    result = json.loads(done.stdout)
    assert (result["defines"], result["runs"]["benchmark"]["cases"][0]["mean_ns"]) == ({"A": "7"}, 21)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-D", "1A=2"], "not an identifier"),
        (["-D", "=2"], "not an identifier"),
        (["-D", "A=1,,2"], "empty value"),
        (["-D", "A=1,1"], "'k.py A=1' is given twice"),
        (["-D", "A=1", "-D", "A=2"], "-D A is given twice"),
        ([f"-D{name}=1,2,3" for name in "ABCD"], "limit of 64 variants"),
        (["--rounds", "-1"], "rounds must be 1 to 200"),
        (["--time-limit", "0"], "time limit must be"),
        (["missing.py"], "missing.py"),
    ],
)
def test_a_bad_sweep_is_refused(kernelpad, task, arguments, cause):
    assert cause in kernelpad("sweep", task, "k.py", *arguments, "--local", expect=2).stderr


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"variants": [{"name": "a", "mode": "private"}]}, "'mode' is not a key that a variant can change"),
        ({"variants": [{"name": "a", "sources": {"../up.py": ""}}]}, "variant 'a': the file name '../up.py'"),
        ({"variants": [{"name": "a", "tests": []}]}, "has no tests"),
        ({"mode": "leaderboard"}, "has mode benchmark"),
        ({"rounds": {"threshold_percent": 5}}, "two variants"),
    ],
)
def test_a_bad_config_with_variants_is_refused(kernelpad, task, tmp_path, changes, cause):
    config = json.loads(kernelpad("pack", task, "--mode", "benchmark", expect=0).stdout)
    (tmp_path / "job.json").write_text(json.dumps(config | {"variants": [{"name": "a"}]} | changes))

    assert cause in kernelpad("run", "--config", "job.json", "--local", expect=2).stderr
