"""The benchmarks still run and report. What they measure is not judged here."""

import json
import sys

import pytest
from support import BUILD, ROOT, clean_environment, need_program, run_program

BENCH = ROOT / "tests" / "bench"


@pytest.fixture
def python(tmp_path):
    def run(*arguments, expect=0, **variables):
        variables = {"PYTHONPATH": ROOT / "tests/support", "KERNELPAD_BUILD": BUILD, "TMPDIR": tmp_path, **variables}
        environment = clean_environment(tmp_path, KERNELPAD_ISOLATION="auto", **variables)
        return run_program([sys.executable, "-B", *arguments], cwd=BENCH, env=environment, expect=expect).stdout

    return run


@pytest.mark.parametrize("name", ["overhead", "payload", "result", "trace"])
def test_a_quick_run_gives_figures(python, name):
    if name == "result":
        need_program("gh")
    [table] = json.loads(python("main.py", name, "--quick", "--json"))["benchmarks"]
    assert (table["name"], table["error"]) == (name, None)
    assert table["title"] and table["method"] and table["rows"]
    for row in table["rows"]:
        assert row["figure"] > 0 and row["held"] is None
        assert (row["baseline"] is not None) == (name in ("overhead", "result"))


def test_the_slow_benchmarks_at_least_load(python):
    modules = [path.stem for path in BENCH.glob("*_bench.py")]
    assert {"cuda_bench", "python_bench", "audit_bench"} <= set(modules)
    python("-c", "\n".join(f"from {module} import measure" for module in modules))


def test_a_missed_target_and_a_failure_show_in_the_table_and_the_exit_code(python, tmp_path):
    (tmp_path / "made_up_bench.py").write_text('''"""Title.\n\nMethod."""
from measuring import Row, times_less, under_baseline_plus
def measure(bench):
    yield Row("Quick", "s", [1, 2, 9], [10], times_less(5))
    yield Row("Slow", "ms", [1500.4], [1200], under_baseline_plus(100))
    if bench.quick:
        raise OSError("no room")
''')
    path = f"{ROOT}/tests/support:{tmp_path}"
    assert python("main.py", "made_up", PYTHONPATH=path, expect=1).splitlines()[-2:] == [
        "| Quick | 2 s | 10 s | 5 | 5 times less | yes | 3 and 1 |",
        "| Slow | 1,500 ms | 1,200 ms | +300 ms | under 100 more | **no** | 1 |",
    ]
    failed = python("main.py", "made_up", "--quick", PYTHONPATH=path, expect=1)
    assert "| Quick |" in failed and failed.endswith("**Failed:** OSError: no room\n")


def test_the_script_refuses_an_unknown_name(tmp_path):
    done = run_program([ROOT / "scripts/bench", "nothing"], cwd=tmp_path, env=clean_environment(tmp_path), expect=2)
    assert "unknown argument: nothing" in done.stderr
