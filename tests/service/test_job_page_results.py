"""What the job page says of a score, a sweep, a gate, a batch and a task's checks, in headless Chromium."""

from pages import HOSTILE, assert_whole_words, checked, show, sign_in
from stored_results import benchmark_lines, kernelbot_result, stage, timed_result

TIMES = "\N{MULTIPLICATION SIGN}"
TRACEBACK = 'Traceback (most recent call last):\n  File "k.py", line 3, in run\n    1 / 0\nZeroDivisionError: no\n'
AUDITED = {"spec": "size: 1", "claimed_ns": 2000, "audited_ns": 1900, "resolution_ns": 50e3, "reference_ns": 9000}
SPEEDUP = {"value": 2.314, "low": 2.28, "high": 2.35, "baseline_ns": 4628}


def facts(tab, within):
    return dict(tab.each(f"{within} dl > div", "[...element.children].map(part => part.innerText)"))


def change(percent, spread=1):
    return {"percent": percent, "low_percent": percent - spread, "high_percent": percent + spread}


def with_variants(site, variants, **keys):
    asked = {"variants": [{"name": variant["name"]} for variant in variants]}
    return site.finished(timed_result({"size: 1": 2000}, variants=variants, **keys), mode="benchmark", keys=asked)


def test_the_page_leads_with_the_speedup_and_says_what_was_measured(site, tab):
    phases = [{"name": "build", "seconds": 3.21}, {"name": "benchmark", "seconds": 0.5}]
    result = timed_result(
        {"size: 1": 2000},
        score=2e-6,
        speedup=SPEEDUP,
        baseline="reference",
        submission={"name": "fused_softmax.py", "sha256": "ab" * 32},
        label=HOSTILE,
        defines={"TILE": "8", "FAST": None},
        machine={"name": "gpu-07"},
        timing={"start": "warm", "phases": phases, "device_seconds": 0.52},
    )
    result["runs"]["benchmark"]["cases"] = [{"index": 0, "speedup": SPEEDUP}]
    job = site.finished(result, mode="benchmark")
    show(tab, job)

    shown = facts(tab, "#summary")
    assert list(shown.items())[:3] == [("Speed-up", f"2.31{TIMES}"), ("Score", "2.00 µs"), ("Device time", "520 ms")]
    assert [shown[key] for key in ("File", "Label", "Values", "Baseline", "Machine")] == [
        "fused_softmax.py abababababab",
        HOSTILE,
        "TILE=8, FAST",
        "reference",
        "gpu-07",
    ]
    assert tab.innerText("#summary .outcome p") == "2.31 times as fast as the reference (2.28 to 2.35)."
    assert [cell.split() for cell in tab.rows(".timings")[0][3:6]] == [
        [f"2.31{TIMES}", "2.28", "to", "2.35"],
        ["2.00", "µs"],
        ["4.63", "µs"],
    ]
    assert_whole_words(tab)


def test_the_audit_is_explained_beside_the_score_and_has_its_own_time(site, tab):
    seconds = {"set-up": 0.2, "imports": 0, "build": 1.5, "benchmark": 0.7, "audit": 4.6}
    timing = {"start": "cold", "phases": [{"name": name, "seconds": time} for name, time in seconds.items()]}
    audit = {"status": "inconclusive", "reason": HOSTILE, "cases": [AUDITED]}
    job = site.finished(timed_result({"size: 1": 2000}, score=2e-6, audit=audit, timing=timing), mode="benchmark")
    show(tab, job)

    assert tab.texts("#summary .assurance") == [job["result"]["summary"]["audit_note"]]
    assert tab.innerText("main").count(HOSTILE) == 1
    assert tab.rows("#audit") == [["size: 1", "2.00 µs", "1.90 µs", "50.0 µs", "9.00 µs"]]
    assert [(row[0], row[2]) for row in tab.rows("#timeline")][-4:] == [
        ("Set-up", "200 ms"),
        ("Build", "1.5 s"),
        ("Benchmarks", "700 ms"),
        ("Audit", "4.6 s"),
    ]
    assert tab.audit() == []


def test_a_refutation_is_shown_once(site, tab):
    reason = "the audit found 2 wrong values in size: 1\\nfirst at [7]"
    lines = benchmark_lines({"size: 1": 2000}) | {"benchmark.0.status": "fail", "benchmark.0.error": reason}
    ranked = stage(lines | {"check": "fail"}, passed=False) | {"verdict": "wrong_answer", "reason": reason}
    audit = {"status": "refuted", "reason": reason, "cases": [AUDITED]}
    show(tab, site.finished(kernelbot_result({"leaderboard": ranked}) | {"audit": audit}, mode="leaderboard"))

    text = tab.innerText("main")
    assert [text.count(words) for words in ("2 wrong values", "first at [7]", "\\n")] == [1, 1, 0]


def test_a_sweep_marks_its_best_variant_and_explains_those_that_failed(site, tab):
    crash = {"test": checked("", passed=False, exit_code=1, stderr=TRACEBACK)}
    variants = [
        {"name": "BLOCK_SIZE=128,NUM_STAGES=4", "verdict": "passed", "time_ns": 2000, "speedup": SPEEDUP},
        {"name": "TILE=16", "verdict": "passed", "time_ns": 2010, "change": change(0.5), "within_noise": True},
        *({"name": f"TILE={n}", "verdict": "passed", "time_ns": 4000, "change": change(100)} for n in range(20, 40)),
        {"name": HOSTILE, "verdict": "crashed", "runs": crash},
    ]
    show(tab, with_variants(site, variants))

    assert tab.texts("#summary .outcome :is(h2, p)") == ["Partly passed", "1 of 23 variants failed."]
    best, tied, *_, failed = ([" ".join(cell.split()) for cell in row] for row in tab.rows("#variants"))
    assert best == [variants[0]["name"], "2.00 µs", f"2.31{TIMES} 2.28 to 2.35", "", "", "Best"]
    assert tied == ["TILE=16", "2.01 µs", "", "+0.5%", "-0.5% to +1.5%", "Within noise of the first"]
    assert failed[0] == HOSTILE and failed[-1].startswith("Crashed: ZeroDivisionError: no")
    tab.click("#variants summary")
    assert TRACEBACK.strip() in tab.innerText("#variants")
    assert_whole_words(tab)


def test_a_gate_that_failed_says_so_first_and_shows_each_case(site, tab):
    def side(name, slowest):
        cases = [{"spec": "size: 1", "times_ns": [1000] * 7}, {"spec": "size: 2", "times_ns": [slowest] * 7}]
        return {"name": name, "verdict": "passed", "time_ns": slowest, "cases": cases}

    show(tab, with_variants(site, [side("base", 2000), side("new", 2400)], gate="slower"))
    assert tab.texts("#summary.bad .outcome :is(h2, p)") == ["Gate failed", "A case is slower than in the base."]
    assert tab.title() == "Gate failed · add · kernelpad"
    assert tab.rows("#compared")[0] == ["size: 2", "2.00 µs", "2.40 µs", "+20.0%", "+20.0% to +20.0%"]
    assert "Best" not in tab.innerText("#variants")

    show(tab, with_variants(site, [side("base", 2000), side("new", 2010)], gate="undecided"))
    assert (tab.innerText("#summary.warn h2"), tab.title()) == ("Gate undecided", "Gate undecided · add · kernelpad")

    sign_in(tab, site.service.url, site.service.token)
    tab.wait("#jobs tbody tr")
    assert [row[1] for row in tab.rows("#jobs")[:2]] == ["Gate undecided", "Gate failed"]


def test_a_batch_lists_its_candidates(site, tab):
    candidates = [
        {"index": 0, "verdict": "passed", "time_ns": 2000, "speedup": SPEEDUP | {"low": None, "high": None}},
        {
            "index": 2,
            "task": "1_Square",
            "submission": "b.py",
            "label": "second try",
            "verdict": "timed_out",
            "reason": HOSTILE,
        },
    ]
    job = site.finished(kernelbot_result({}) | {"verdict": "passed", "candidates": candidates}, mode="benchmark")
    show(tab, job)

    assert tab.rows("#candidates") == [
        ["Candidate 0", "", "Passed", "2.00 µs", f"2.31{TIMES}", ""],
        ["second try", "1_Square", "Timed out", "", "", HOSTILE],
    ]
    assert "2 candidates" in tab.innerText("#summary") and "Every stage" not in tab.innerText("#summary")


def test_an_explored_input_that_failed_comes_with_its_replay(site, tab):
    failure = {"spec": "n: 33; seed: 7", "mixed": True, "reason": HOSTILE, "replay": "- {n: 33, seed: 7}", "seed": None}
    exploration = {"requested": 500, "checked": 480, "dropped": 20, "failures": [failure]}
    warnings = [f"a mixed case failed; add this to tests: {failure['replay']}", "the GPU was busy"]
    result = kernelbot_result({"test": checked("pass")}) | {"exploration": exploration, "warnings": warnings}
    show(tab, site.finished(result))

    assert tab.innerText("#summary .assurance").startswith(
        "Explored 480 further inputs, of which 1 failed, and dropped 20"
    )
    assert tab.texts("#summary .warnings li") == ["Warning: the GPU was busy"]
    assert tab.rows("#exploration")[0][:2] == ["n: 33; seed: 7", "Mixed"]
    assert HOSTILE in tab.innerText("#exploration") and tab.texts("#exploration pre") == [failure["replay"]]


def test_a_blind_checker_does_not_look_like_a_pass(site, tab):
    trials = [
        {"name": "zeros", "description": "all zeros", "tried": 3, "accepted": ["n: 4", "n: 8"], "fault": True},
        {"name": "input", "description": "the input", "tried": 3},
    ]
    problems = ["the checker accepts zeros; lower its atol"]
    check = {"status": "blind", "problems": problems, "trials": trials, "inputs_depend_on_seed": False}
    show(tab, site.finished(kernelbot_result({"test": checked("pass")}) | {"task_check": check, "warnings": problems}))

    assert tab.texts("#summary.good") == []
    assert tab.innerText("main").count("lower its atol") == 1
    assert tab.rows("#task-check") == [["All zeros", "Accepted in 2 of 3", "n: 4"], ["The input", "Refused", ""]]
    assert facts(tab, "#task-check") == {"Inputs depend on the seed": "No"}


def test_the_harnesss_kernels_stand_apart_from_the_submissions(site, tab):
    kernels = [
        {"name": "softmax", "calls": 1, "total_ns": 1000, "limited_by": "memory"},
        {"name": "clone", "calls": 1, "total_ns": 9000, "harness": True},
    ]
    profile = {"profile": {"profiler": "CUPTI", "trace": "", "download_url": None}, "kernels": kernels}
    show(tab, site.finished(kernelbot_result({"profile.0": stage(benchmark_lines({"size: 1": 5})) | profile})))

    assert tab.rows("[aria-label=Kernels]") == [["softmax", "100.0%", "1.00 µs", "1", "1.00 µs", "memory"]]
    assert "clone" not in tab.innerText("#profiles")
    tab.click("text=The harness's own work")
    assert "clone" in tab.innerText("#profiles")
