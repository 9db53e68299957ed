import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from standin import StandIn, shapes
from stored_results import benchmark_lines, kernelbot_result, stage, store, timed_result
from support import EXAMPLES, clean_environment, run_program


def tuple_of(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required), "additionalProperties": False}


def map_of(value):
    return {"type": "object", "additionalProperties": value, "minProperties": 1}


def unsigned(bits):
    return {"type": "integer", "minimum": 1, "maximum": 2**bits - 1}


# The names and types of the database's table, with "", 0 and {} ruled out: those must be left out instead.
TEXT = {"type": "string", "minLength": 1}
MAP = map_of(TEXT)
V3_RECORD = tuple_of(
    ["timestamp", "schema_version", "benchmark", "model", "runners", "metric"],
    timestamp=unsigned(32),
    schema_version={"const": "v3"},
    **dict.fromkeys(["name", "repo", "head_branch", "head_sha"], TEXT),
    workflow_id=unsigned(64),
    job_id=unsigned(64),
    run_attempt=unsigned(32),
    runners={
        "type": "array",
        "items": tuple_of(
            **dict.fromkeys(["name", "type", "cpu_info", "mem_info", "gpu_info", "gpu_mem_info"], TEXT),
            **dict.fromkeys(["cpu_count", "avail_mem_in_gb", "gpu_count", "avail_gpu_mem_in_gb"], unsigned(32)),
            extra_info=MAP,
        ),
    },
    benchmark=tuple_of(["name"], name=TEXT, mode=TEXT, dtype=TEXT, extra_info=MAP),
    model=tuple_of(name=TEXT, type=TEXT, backend=TEXT, extra_info=MAP),
    inputs=map_of(tuple_of(dtype=TEXT, extra_info=MAP)),
    dependencies=map_of(tuple_of(repo=TEXT, branch=TEXT, sha=TEXT, version=TEXT, extra_info=MAP)),
    metric=tuple_of(
        ["name", "benchmark_values"],
        name=TEXT,
        benchmark_values={"type": "array", "items": {"type": "number"}, "minItems": 1},
        extra_info=MAP,
    ),
)


def checked_records(folder):
    records = [record for file in folder.glob("*.json") for record in json.loads(file.read_text())]
    for record in records:
        jsonschema.validate(record, V3_RECORD)
    return records


@pytest.fixture
def write(kernelpad, tmp_path):
    def run(result, expect=0):
        kernelpad("report", store(tmp_path / "result.json", result), "--records", "deep/records", expect=expect)
        return tmp_path / "deep" / "records"

    return run


def test_a_record_describes_case_metric_and_machine(write):
    machine = {"cpu_count": 8, "gpu_memory_bytes": 80 << 30, "driver_version": "570.1", "compiler": "nvcc"}
    result = timed_result({"m: [1, 2]; n: 3; dense: True": 1500.0}, machine=machine | {"compiler_version": "13.0"})

    folder = write(result)

    records = checked_records(folder)
    assert {record["metric"]["name"]: record["metric"]["benchmark_values"] for record in records} == {
        "mean(us)": [1.5],
        "std(us)": [0.01],
        "err(us)": [0.001],
        "best(us)": [1.5],
        "worst(us)": [3.0],
        "runs(count)": [100],
    }
    record = records[0]
    assert record["timestamp"] == 1768895942
    assert (record["model"]["name"], record["model"]["backend"]) == ("add", "cuda")
    assert {name: (value["dtype"], value["extra_info"]["value"]) for name, value in record["inputs"].items()} == {
        "m": ("list", "[1, 2]"),
        "n": ("int", "3"),
        "dense": ("bool", "True"),
    }
    assert {"name": "cuda", "type": "NVIDIA H100", "avail_gpu_mem_in_gb": 80}.items() <= record["runners"][0].items()
    assert {name: value["version"] for name, value in record["dependencies"].items()} == {
        "compiler": "13.0",
        "driver": "570.1",
    }
    assert not {"repo", "head_sha", "workflow_id", "job_id"} & record.keys()

    (entries,) = (json.loads(file.read_text()) for file in folder.glob("github-action-benchmark/*.json"))
    assert [(entry["name"], entry["unit"], entry["value"]) for entry in entries] == [
        ("add on NVIDIA H100 (m: [1, 2]; n: 3; dense: True)", "us", 1.5)
    ]


def test_records_say_what_the_audit_found(write):
    folder = write(timed_result({"n: 1": 1000}, audit={"status": "confirmed"}))

    assert {record["benchmark"]["extra_info"]["audit"] for record in checked_records(folder)} == {"confirmed"}
    with next(folder.glob("*.csv")).open() as text:
        assert [row["audit"] for row in csv.DictReader(text)] == ["confirmed"]


def test_the_ranked_stage_stands_for_the_job_even_from_kernelbots_runner(write):
    runs = {"benchmark": stage(benchmark_lines({"n: 1": 1000})), "leaderboard": stage(benchmark_lines({"n: 1": 2000}))}

    records = checked_records(write(kernelbot_result(runs)))

    assert [record["metric"]["benchmark_values"] for record in records if record["metric"]["name"] == "mean(us)"] == [
        [2]
    ]


def test_no_text_in_the_csv_can_start_a_formula(write):
    folder = write(timed_result({'=1+1: "µ",x; @b: 2': 1000.0}, task="-cmd|../../x\n", gpu=" +gpu"))

    (file,) = folder.glob("*.csv")
    with file.open(encoding="utf-8-sig", newline="") as text:
        (row,) = csv.DictReader(text)
    assert (row["task"], row["case"], row["hardware"]) == ("'-cmd|../../x ", "'=1+1: \"µ\",x;' @b: 2", "' +gpu")
    assert (row["mean(us)"], row["median(us)"], row["workflow_id"]) == ("1", "", "")
    assert file.read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize(
    ("result", "expect"),
    [
        (kernelbot_result({"test": stage({"check": "pass"})}), 0),
        (timed_result({"n: 1": 1000}) | {"task": {"mode": "private"}}, 0),
        (timed_result({"n: 1": 1000}, verdict="wrong_answer"), 1),
    ],
)
def test_a_job_with_nothing_to_record_writes_nothing(write, result, expect):
    assert not write(result, expect).parent.exists()


def test_jobs_that_share_a_folder_keep_every_set_once(kernelpad, tmp_path):
    files = [store(tmp_path / f"{mean}.json", timed_result({"n: 1": mean})) for mean in range(1000, 1006)]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda file: kernelpad("report", file, "--records", "records", expect=0), files * 2))

    assert len(checked_records(tmp_path / "records")) == 6 * 6
    assert len([path for path in (tmp_path / "records").rglob("*") if path.is_file()]) == 6 * 3


def test_a_folder_that_cannot_be_written_is_refused_first(kernelpad, tmp_path):
    result = store(tmp_path / "result.json", timed_result({"n: 1": 1000}))

    assert "not a writable folder" in kernelpad("report", result, "--records", result / "sub", expect=2).stderr


def test_records_carry_the_ids_of_the_run_that_measured(kernelpad, tmp_path):
    with StandIn(tmp_path) as github:
        # As in CI, where the run that asks is not the run that measures.
        env = github.env | {"GITHUB_RUN_ID": "1", "GITHUB_SHA": "0" * 40, "GITHUB_REF_NAME": "asking"}
        task = EXAMPLES / "softmax-cpp"
        kernelpad("run", task, "--mode", "benchmark", "--records", "ran", "--commit", "c" * 40, env=env, expect=0)
        (run,) = github.runs
        kernelpad("watch", run.id, "--records", "watched", env=env, expect=0)

    sha = shapes.workflow_run(github, run)["head_sha"]
    records = checked_records(tmp_path / "ran")
    assert records == checked_records(tmp_path / "watched")
    assert len(records) == 2 * 7
    for record in records:
        assert (record["workflow_id"], record["run_attempt"], record["job_id"]) == (run.id, 1, run.job_id)
        assert record["head_sha"] == "c" * 40
        assert record["dependencies"]["workflow"] == {"repo": github.repo, "branch": "trunk", "sha": sha}
        assert (record["model"]["name"], record["dependencies"]["compiler"]["extra_info"]["name"]) == (task.name, "g++")


@pytest.fixture
def git(tmp_path):
    """For a checkout in the folder `kernels`, which has a task and two commits."""
    shutil.copytree(EXAMPLES / "prefix-sum-python", tmp_path / "kernels")

    def run(*arguments):
        argv = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
        return run_program(argv, cwd=tmp_path / "kernels", env=clean_environment(tmp_path), expect=0).stdout.strip()

    run("init", "--initial-branch", "faster")
    run("remote", "add", "origin", "https://user:token@example.org/team/kernels.git")
    for message in ("first", "second"):
        run("commit", "--allow-empty", "--message", message)
    return run


def origins(folder):
    return {tuple(map(record.get, ("repo", "head_branch", "head_sha"))) for record in checked_records(folder)}


def test_records_carry_the_commit_that_was_measured_even_if_written_later(kernelpad, git, tmp_path):
    measured = git("rev-parse", "HEAD")
    kernelpad("run", "kernels", "--local", "--mode", "benchmark", "--records", "now", expect=0)
    git("commit", "--allow-empty", "--message", "third")
    kernelpad("report", "@last", "--records", tmp_path / "later", cwd=tmp_path / "kernels", expect=0)

    assert origins(tmp_path / "now") == origins(tmp_path / "later") == {("team/kernels", "faster", measured)}
    assert measured in next((tmp_path / "now").glob("*.csv")).read_text()


def test_a_result_without_a_commit_gets_the_flags_or_the_checkouts(kernelpad, git, tmp_path):
    result = store(tmp_path / "result.json", timed_result({"n: 1": 1000}))

    def written(*flags, expect=0):
        kernelpad("report", result, "--records", tmp_path / "out", *flags, cwd=tmp_path / "kernels", expect=expect)
        return origins(tmp_path / "out")

    assert written("--commit", "no-such-branch", expect=2) == set()
    assert written() == {("team/kernels", "faster", git("rev-parse", "HEAD"))}
    assert written("--commit", "HEAD~") == {("team/kernels", None, git("rev-parse", "HEAD~"))}
    for address, repo in {
        "git@example.org:a/b.git": "a/b",
        "https://u:token@example.org/b": None,
        "/a/b": None,
    }.items():
        git("remote", "set-url", "origin", address)
        assert written("--commit", "ABCDEF1") == {(repo, None, "abcdef1")}


def test_a_private_run_writes_no_records(kernelpad, tmp_path):
    kernelpad("run", EXAMPLES / "prefix-sum-python", "--local", "--mode", "private", "--records", "records", expect=0)

    assert not (tmp_path / "records").exists()
