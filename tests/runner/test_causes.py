"""A stage's reason holds the cause of its failure, and the place in the submission."""

import json
import textwrap

import pytest
from runner_support import AS_IT_COMES, BUBBLEWRAP, HARNESS, LANDLOCK, machine_fixture, native_job, python_job
from support import EXAMPLES

machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK)
plain = machine_fixture(*AS_IT_COMES)

IN_HARNESS_AND_POOL = pytest.mark.parametrize("case", [{"n": 1}, {"pool": 1}], ids=["harness", "pool"])


def job(source, case=None, **keys):
    """The submission's first line is the first that has text."""
    config = python_job(tests=[case or {"n": 1}], submission="submission.py", submission_name="kernel.py", **keys)
    config["sources"]["submission.py"] = textwrap.dedent(source).lstrip("\n")
    return config


def cause_of(outcome, verdict):
    """The reason without the stage and the case, which end it."""
    reason = outcome.expect(verdict).last["reason"]
    assert outcome.result["summary"]["failures"][0]["cause"] == reason
    return reason.partition("; in the test stage")[0]


EXCEPTIONS = {
    "in a helper": (
        """
        def helper():
            return missing
        def run(case):
            helper()
        """,
        "NameError: name 'missing' is not defined, at kernel.py:2 in helper",
    ),
    "in a library": (
        """
        import fractions
        def run(case):
            fractions.Fraction(1, 0)
        """,
        "ZeroDivisionError: Fraction(1, 0), at kernel.py:3 in run",
    ),
    "at import": ("\n\nimport no_such_module", "ModuleNotFoundError: No module named 'no_such_module', at kernel.py:1"),
    "raised from another": (
        """
        def run(case):
            try:
                {}[3]
            except KeyError as error:
                raise ValueError("no tile") from error
        """,
        "ValueError: no tile, at kernel.py:5 in run, caused by KeyError: 3, at kernel.py:3 in run",
    ),
    "after one that was logged, and before another": (
        """
        import atexit, traceback
        def run(case):
            atexit.register(lambda: 1 / 0)
            try:
                import flash_attn
            except ImportError:
                traceback.print_exc()
                raise TypeError("slow path")
        """,
        "TypeError: slow path, at kernel.py:8 in run",
    ),
    "with more output and message than is kept": (
        """
        import sys
        def run(case):
            print("chatter\\n" * 5000, file=sys.stderr)
            raise RuntimeError("at 2:4:\\n" + "code\\n" * 5000 + "  ^\\nbad shape")
        """,
        "RuntimeError: at 2:4: bad shape, at kernel.py:4 in run",
    ),
}


@IN_HARNESS_AND_POOL
@pytest.mark.parametrize("name", EXCEPTIONS)
def test_an_exception_is_named_with_its_line(plain, name, case):
    source, cause = EXCEPTIONS[name]
    assert cause_of(plain.evaluate(job(source, case)), "crashed") == cause


def test_the_detail_of_a_pools_exception_is_the_workers_traceback(plain):
    outcome = plain.evaluate(job("def run(case):\n    1 / 0", {"pool": 1}))
    [failure] = outcome.result["summary"]["failures"]
    assert failure["cause"].endswith("; in the test stage, in test 0 (pool: 1)")
    assert failure["detail_kind"] == "traceback" and "    1 / 0\n" in failure["detail"]


@IN_HARNESS_AND_POOL
@pytest.mark.parametrize(
    ("ending", "verdict"), [("sys.exit(1)", "crashed"), ("os.abort()", "crashed"), ("return 'off'", "wrong_answer")]
)
def test_an_exception_that_was_caught_and_logged_is_not_the_cause(plain, ending, verdict, case):
    source = f"""
    import logging, os, sys
    try:
        import flash_attn
    except ImportError:
        logging.exception("falling back")
    def run(case):
        {ending}
    """
    outcome = plain.evaluate(job(source, case))
    assert "flash_attn" in outcome.run["stderr"] and "flash_attn" not in cause_of(outcome, verdict)


def test_a_syntax_error_has_its_line(plain):
    outcome = plain.evaluate(job("def run(case):\n    return (1,\n\nx = = 2"))
    assert cause_of(outcome, "compile_error").startswith("SyntaxError: ")
    assert outcome.last["reason"].endswith((", at kernel.py:2", ", at kernel.py:4"))


def test_the_exception_of_a_worker_is_preferred_to_what_its_harness_notices(plain):
    call = "worker = multiprocessing.get_context('spawn').Process(target=call, args=(case,))"
    harness = HARNESS.replace(
        "error = call(case)", f"{call}; worker.start(); worker.join(); assert not worker.exitcode"
    )
    outcome = plain.evaluate(job("def run(case):\n    [][1]", harness=harness))
    assert cause_of(outcome, "crashed") == "IndexError: list index out of range, at kernel.py:2 in run"


def test_an_exception_that_the_harness_reports_as_a_failed_case_has_its_line(plain):
    catching = "try: error = call(case)\n            except Exception: error = __import__('traceback').format_exc()"
    outcome = plain.evaluate(job("def run(case):\n    1 / 0", harness=HARNESS.replace("error = call(case)", catching)))
    said = "test 0 (n: 1) failed: ZeroDivisionError: division by zero, at kernel.py:2 in run"
    assert cause_of(outcome, "wrong_answer") == said


@IN_HARNESS_AND_POOL
def test_a_signal_in_python_has_its_line(plain, case):
    outcome = plain.evaluate(job("import ctypes\ndef run(case):\n    ctypes.string_at(0)", case))
    reason = cause_of(outcome, "crashed")
    assert reason.startswith("killed by SIGSEGV") and reason.endswith(", at kernel.py:3 in run")


def test_a_hang_in_a_spawned_worker_shows_where_it_is(machine):
    source = """
    import re, threading, time
    def spin():
        re.match("(a*)*b", "a" * 100)
    def run(case):
        threading.Thread(target=lambda: time.sleep(99), daemon=True).start()
        spin()
    """
    outcome = machine.evaluate(job(source, {"pool": 1}, test_timeout=3))
    assert cause_of(outcome, "timed_out").endswith("in test 0 (pool: 1), at kernel.py:3 in spin")
    assert "  kernel.py:3 in spin\n  kernel.py:6 in run\n  eval.py:6 in call\n" in outcome.run["stderr"]


def test_a_private_job_and_the_log_give_nothing_away(plain):
    source = "def run(case):\n    raise ValueError('##[error]hunter' + '2')"
    assert "##[" not in plain.evaluate(job(source)).expect("crashed").log
    private = plain.evaluate(job(source, mode="private")).expect("crashed")
    exited = plain.evaluate(job(source.replace("ValueError", "SystemExit"), mode="private")).expect("crashed")
    assert "hunter2" not in exited.text + exited.log
    assert "hunter2" not in private.text + private.log and "kernel.py:" not in private.text + private.log


def native(source, **keys):
    return native_job(textwrap.dedent(source).lstrip("\n"), submission_name="kernel.cpp", **keys)


NATIVE_CRASHES = {
    "a null pointer": (
        """
        int* volatile nowhere;
        int answer() {
            *nowhere = 7;
            return 1;
        }
        """,
        "killed by SIGSEGV in the test stage, before the first case, at kernel.cpp:3 in answer",
    ),
    "in the C library": (
        """
        #include <string.h>
        char* volatile nowhere;
        int answer() {
            return strlen(nowhere) + 1;
        }
        """,
        ", at kernel.cpp:4 in answer",
    ),
    "a stack that overflows": (
        "int answer() { volatile char room[4096]; room[0] = answer(); return room[0]; }",
        ", at kernel.cpp:1 in answer",
    ),
    "in the harness": (
        """
        #include <stdio.h>
        int answer() { stdout = (FILE*)8; return 1; }
        """,
        "outside the submission; to look for the line at fault, run the tests with --sanitize",
    ),
}


@pytest.mark.parametrize("name", NATIVE_CRASHES)
def test_a_native_crash_gives_its_line_or_points_to_the_sanitizer(plain, name):
    source, ending = NATIVE_CRASHES[name]
    outcome = plain.evaluate(native(source))
    assert cause_of(outcome, "crashed").endswith(ending)
    assert outcome.run["exit_code"] == -11 and "kernelpad: stack" not in outcome.run["stderr"]


def test_code_that_prints_an_error_and_exits_is_quoted(plain):
    outcome = plain.evaluate(job("import sys\ndef run(case):\n    sys.exit('n must be even')"))
    assert cause_of(outcome, "crashed").endswith("in test 0 (n: 1); stderr ends with: n must be even")
    source = """
    #include <stdio.h>
    #include <stdlib.h>
    int answer() { fprintf(stderr, "launching\\nbad size at %s:%d\\n", __FILE__, __LINE__); exit(2); }
    """
    reason = cause_of(plain.evaluate(native(source)), "crashed")
    assert reason.startswith("exited with code 2") and reason.endswith("; stderr ends with: bad size at kernel.cpp:3")


def test_a_submission_keeps_its_own_signal_handler(plain):
    source = """
    #include <setjmp.h>
    #include <signal.h>
    sigjmp_buf back;
    auto earlier = signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
    int answer() { return sigsetjmp(back, 1) ? 42 : raise(SIGSEGV); }
    """
    assert plain.evaluate(native(source)).printed() == 42


def test_a_native_hang_shows_where_it_is_and_being_asked_does_not_end_it(machine):
    outcome = machine.evaluate(
        native("#include <unistd.h>\nint answer() {\n    return pause() + 1;\n}", test_timeout=2)
    )
    assert cause_of(outcome, "timed_out").endswith("before the first case, at kernel.cpp:3 in answer")
    assert outcome.run["result"] == {}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("int* volatile few = new int[2];\ndelete[] few;\nreturn few[1];", "ASan found heap-use-after-free"),
        ("volatile int most = 2147483647;\n\nreturn most + 1;", "UBSan found signed integer overflow"),
    ],
)
def test_a_sanitizers_finding_has_its_line(plain, body, cause):
    reason = cause_of(plain.evaluate(native(f"int answer() {{\n{body}\n}}", sanitize=True)), "crashed")
    assert reason.startswith(cause) and reason.endswith(", at kernel.cpp:4")


def test_the_first_compiler_error_is_the_reason(plain):
    outcome = plain.evaluate(native('#warning "hm"\nint answer() { return first + second; }'))
    reason = cause_of(outcome, "compile_error")
    assert reason.startswith("kernel.cpp:2:23: error: ") and "first" in reason and "second" not in reason


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        (
            "def custom_kernel(data):\n    return sums",
            ["NameError: name 'sums' is not", "at mine.py:2 in custom_kernel"],
        ),
        ("def kernel(data):\n    pass", ["ImportError: cannot import name 'custom_kernel'", "(mine.py)"]),
        ("def custom_kernel():\n    pass", ["TypeError: custom_kernel() takes 0 positional arguments"]),
        ("def custom_kernel(data):\n    return [77777]", ["test 0 (size: 1; seed: 1) failed: ", "77777"]),
    ],
)
def test_the_built_in_harness_gives_the_submissions_own_fault(kernelpad, tmp_path, source, parts):
    (tmp_path / "mine.py").write_text(source)
    run = kernelpad("run", EXAMPLES / "prefix-sum-python", tmp_path / "mine.py", "--local", "--json", expect=1)
    reason = json.loads(run.stdout)["runs"]["test"]["reason"]
    assert reason.startswith(parts[0]) and all(part in reason for part in parts), reason
