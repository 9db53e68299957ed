"""Warm starts against fresh processes. A small package stands in for PyTorch, and one test has the real one."""

import json
import os

import pytest
from runner_support import AS_IT_COMES, BUBBLEWRAP, HARNESS, LANDLOCK, OLD_LANDLOCK, machine_fixture, python_job
from stand_in_driver import install_driver
from support import need_tool

machine = machine_fixture(*AS_IT_COMES)
any_machine = machine_fixture(*BUBBLEWRAP, *LANDLOCK, OLD_LANDLOCK[-1])

TORCH = """
import os, sys
IMPORTED_BY = os.getpid()
MODE = os.environ.get("TORCH_MODE", "plain")
CPUS = len(os.sched_getaffinity(0))
os.environ["SET_BY_TORCH"] = "1"
print("torch says hello", file=sys.stderr)
"""
DYNAMO = """
import os
IMPORTED_BY = os.getpid()
AUTOTUNE = os.environ.get("TORCHINDUCTOR_MAX_AUTOTUNE", "0")
os.makedirs(os.path.expanduser("~/.made-on-import"), exist_ok=True)
"""
USES_BOTH = "# import torch, for torch.compile\n"
IN_WORKER, IN_HARNESS = [{"n": 1, "pool": 1}], [{"n": 1}]


def evaluate(machine, config, torch=TORCH, **variables):
    machine.write("site/torch/__init__.py", torch)
    machine.write("site/torch/_dynamo.py", DYNAMO)
    machine.write("site/torch/_inductor/__init__.py", "")
    return machine.evaluate(config, PYTHONPATH=machine.root / "site", KERNELPAD_CACHE_LIMIT=0, **variables)


def starts(outcome):
    return {phase["name"]: phase["warm"] for phase in outcome.result["timing"]["phases"]}


def ranked(body, cases=IN_WORKER, **keys):
    return python_job(body, mode="leaderboard", tests=cases, benchmarks=cases, **keys)


@pytest.mark.parametrize("cases", [IN_WORKER, IN_HARNESS], ids=["worker", "harness"])
def test_one_import_serves_the_whole_job(any_machine, cases):
    body = "import torch._dynamo\nprint(torch.IMPORTED_BY, torch._dynamo.IMPORTED_BY, os.getpid())"
    outcome = evaluate(any_machine, ranked(body, cases, module=USES_BOTH)).expect("passed")
    seen = [run["run"]["stdout"].split() for run in outcome.runs.values()]
    assert len({importer for *importers, _ in seen for importer in importers}) == 1
    assert len({seen[0][0], *(own for *_, own in seen)}) == 4
    assert starts(outcome) == {
        **dict.fromkeys(["set-up", "imports", "audit"], False),
        **dict.fromkeys(["build", "test", "benchmark", "leaderboard"], True),
    }
    assert (outcome.result["timing"]["start"], outcome.result["timing"]["why_cold"]) == ("warm", "")


SHOW = "def show(*values): print(repr(values).replace(os.environ.get('KERNELPAD_HARNESS').rsplit('/', 2)[0], 'JOB'))\n"
# What it is, what runs as it is imported, what runs in a case, and whether the stage stays warm.
ODD = {
    "a variable before the import": ("os.environ['TORCH_MODE'] = 'odd'\nimport torch", "show(torch.MODE)", False),
    "one that only a library reads": ("os.putenv('CUDA_VISIBLE_DEVICES', '')\nimport torch", "show(torch.MODE)", False),
    "one after the import": ("import torch\nos.environ['TORCH_MODE'] = 'odd'", "show(torch.MODE)", True),
    "one that is read later": ("os.environ['TORCH_CUDA_ARCH_LIST'] = '9.0'\nimport torch", "show(torch.MODE)", True),
    "one for the compiler": (
        "import torch\nos.environ['TORCHINDUCTOR_MAX_AUTOTUNE'] = '1'",
        "import torch._dynamo\nshow(torch._dynamo.AUTOTUNE)",
        True,
    ),
    "fewer CPUs": ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\nimport torch", "show(torch.CPUS)", None),
    "a package of its own by that name": (
        "open('torch.py', 'w').write('MODE = 7')\nsys.path.insert(0, os.getcwd())\nimport torch",
        "show(torch.MODE)",
        False,
    ),
    "a look before the import": (
        "import importlib.util\nbefore = 'torch' in sys.modules, os.environ.get('SET_BY_TORCH')",
        """
        found = importlib.util.find_spec("torch").origin, "torch" in sys.modules
        import torch._dynamo
        show(before, found, os.environ["SET_BY_TORCH"], torch.__spec__.loader.__class__, os.listdir(os.environ["HOME"]))
        """,
        True,
    ),
    "a look at itself": (
        "import gc, multiprocessing, resource, threading",
        """
        main = sys.modules["__main__"]
        show(sys.argv, sys.path, main.__name__, main.__file__, sorted(vars(main)), sys.flags, gc.isenabled())
        show(sorted(os.environ), os.umask(0), resource.getrlimit(resource.RLIMIT_FSIZE), threading.active_count())
        show(signal.pthread_sigmask(0, []), [signal.getsignal(number) for number in range(1, 32)], sys.stdin.read())
        parent = multiprocessing.parent_process()
        show(parent and parent.pid == os.getppid(), os.getpgrp() == os.getsid(0), os.getuid())
        kinds = [os.readlink(link).split(":")[0] for link in os.scandir("/proc/self/fd") if os.path.exists(link)]
        show(sorted(kind for kind in kinds if kind in ("pipe", "/dev/null") or parent and kind == "socket"))
        """,
        True,
    ),
    "work at its exit": (
        """
        import atexit, threading
        class Loud:
            def __del__(self): print("deleted")
        """,
        """
        # A pool may kill its worker first.
        if not case.get("pool"):
            globals()["loud"] = Loud()
            atexit.register(print, "at exit")
            threading.Timer(0.1, print, ["from a thread"]).start()
        """,
        True,
    ),
    "a process of its own": ("", "show(subprocess.getoutput([sys.executable + ' -c \"import torch\"']))", True),
    "a wrong answer": ("import torch", "return torch.MODE", True),
    "an exception": ("import torch", "raise ValueError(torch.MODE)", False),
    "a crash": ("import torch", "os.kill(os.getpid(), signal.SIGKILL)", False),
    "an exit": ("import torch", "os._exit(0)", None),
}


# A worker is forked in another way than the harness. These cases show that, and the others would mostly repeat them.
ODD_IN_WORKER = ["a variable before the import", "a look at itself", "an exception", "a crash"]
ODD_CASES = [(name, "harness") for name in ODD]
ODD_CASES += [(name, "worker") for name in (ODD if os.environ.get("KERNELPAD_TEST_ALL") else ODD_IN_WORKER)]


@pytest.mark.parametrize(("name", "where"), ODD_CASES)
def test_an_odd_submission_cannot_tell(machine, name, where):
    module, body, stays_warm = ODD[name]
    config = python_job(body, module=module, tests=IN_WORKER if where == "worker" else IN_HARNESS)
    config["sources"]["submission.py"] += USES_BOTH + SHOW
    warm, cold = (evaluate(machine, config, KERNELPAD_WARM_START=setting) for setting in (1, 0))

    def seen(outcome):
        last_words = outcome.run["stderr"].splitlines()[-1:]
        return outcome.verdict, outcome.last["reason"], outcome.run["stdout"], outcome.run["result"], last_words

    assert seen(warm) == seen(cold)
    assert warm.verdict != "crashed" or stays_warm is not True
    assert stays_warm in (None, starts(warm)["test"])
    assert (cold.result["timing"]["start"], cold.result["timing"]["why_cold"]) == ("cold", "KERNELPAD_WARM_START is 0")


def crashing_by_script(machine, script):
    """Runs a job whose starts crash (x) or pass (.) as the script says. Also returns the script's unused rest."""
    os.mkfifo(fifo := machine.root / "script")
    body = f"import torch\nif open('{fifo}', 'rb', 0).read(1) == b'x': os.abort()"
    with open(fifo, "r+b", 0) as pipe:
        pipe.write(script.encode() + b"$")
        return evaluate(machine, python_job(body), KERNELPAD_SANDBOX_PATHS=fifo), pipe.read(100)


@pytest.mark.parametrize(
    ("script", "verdict", "warning"),
    [
        ("xx", "crashed", ""),
        ("x..", "crashed", "fails only some of the time"),
        ("x.xxx.", "crashed", "fails only some of the time"),
        ("x.xxxxx", "crashed", "fails only some of the time"),
        ("x.xxxx.", "passed", "every warm start of it failed (killed by SIGABRT)"),
    ],
)
def test_a_crash_is_forgiven_only_if_it_repeats_warm_and_never_cold(machine, script, verdict, warning):
    outcome, unused = crashing_by_script(machine, script)
    assert (outcome.verdict, unused) == (verdict, b"$")
    assert [warning in each for each in outcome.last.get("warnings", [])] == [True] * bool(warning)
    assert ("SIGABRT" in outcome.last["reason"]) == (verdict == "crashed")


def before_the_pool(code, body="import torch\nprint(int(torch.IMPORTED_BY != os.getpid()))"):
    """A job whose harness runs the code before it starts its worker, which prints whether it started warm."""
    return python_job(body, tests=IN_WORKER, harness=HARNESS.replace("    kind =", f"    {code}\n    kind ="))


@pytest.mark.parametrize(
    ("code", "is_warm"),
    [
        ("import threading; threading.Thread().start()", True),
        ("os.environ['AITER_ASM_DIR'] = '/aiter/hsa'", True),
        ("os.environ['TORCH_MODE'] = 'odd'", False),
        ("import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)", False),
    ],
    ids=["a thread, as the driver starts", "aiter's variable", "PyTorch's variable", "a signal"],
)
def test_the_result_says_whether_the_workers_started_warm(machine, code, is_warm):
    outcome = evaluate(machine, before_the_pool(code))
    assert (outcome.printed(), starts(outcome)["test"]) == (is_warm, is_warm)
    assert ("before it started its workers" in outcome.result["timing"]["why_cold"]) != is_warm


def submodules_imported_ahead(machine, module="", **variables):
    body = """
    import torch._dynamo, torch._inductor.compile_fx
    print(json.dumps([part.IMPORTED_BY != os.getpid() for part in (torch._dynamo, torch._inductor.compile_fx)]))
    """
    outcome = evaluate(machine, python_job(body, module=USES_BOTH + module), **variables)
    return outcome.printed(), outcome.result["timing"]["why_cold"]


def test_a_submodule_that_cannot_be_imported_ahead_costs_no_other(machine):
    machine.write("site/torch/_inductor/compile_fx.py", DYNAMO + "driver = open('/dev/zero')")
    reason = "torch._inductor.compile_fx cannot be imported ahead: it keeps a file or a device open"
    assert submodules_imported_ahead(machine) == ([True, False], reason)


def test_with_a_gpu_the_submodule_that_would_start_its_driver_is_not_tried(machine):
    machine.write("site/torch/_inductor/compile_fx.py", DYNAMO)
    assert submodules_imported_ahead(machine, CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="") == ([True, True], "")
    assert submodules_imported_ahead(machine, **install_driver(machine)) == ([True, False], "")


@pytest.mark.parametrize(("name", "stays"), [("TRITON_CACHE_DIR", True), ("TRITON_INTERPRET", False)])
def test_helion_may_move_tritons_cache_without_a_restart(machine, name, stays):
    machine.write("site/triton/__init__.py", "")
    machine.write("site/torch/_inductor/compile_fx.py", DYNAMO + "import triton")
    module = f"import torch, triton\nos.environ['{name}'] = '1'"
    assert submodules_imported_ahead(machine, module, CUDA_VISIBLE_DEVICES="")[0] == [stays] * 2


def test_a_crash_reads_as_that_of_a_fresh_process(machine):
    config = ranked("if sys.argv[1] == 'benchmark': 1 / 0", IN_HARNESS, module="import torch")
    warm, cold = (evaluate(machine, config, KERNELPAD_WARM_START=setting).expect("crashed") for setting in (1, 0))
    functions = [[line.split()[-1] for line in each.run["stderr"].splitlines()] for each in (warm, cold)]
    assert (functions[0], starts(warm)["test"]) == (functions[1], True)


def test_nothing_of_one_stage_shows_in_the_next(any_machine):
    body = """
    import random, torch
    places = [folder + "/left" for folder in (".", os.environ["HOME"], "/tmp", "/dev/shm")]
    libc = ctypes.CDLL(None)
    found = [place for place in places if os.path.exists(place)], hasattr(torch, "left"), libc.shmget(7, 0, 0) >= 0
    print(json.dumps([found, os.getenv("LEFT"), os.stat(".").st_mode & 0o777, random.random()]))
    for place in places:
        open(place, "w").close()
    torch.left = os.environ["LEFT"] = "1"
    os.chmod(".", 0o700)
    if sys.argv[1] == "benchmark":
        libc.shmget(7, 4096, 0o1600)
    """
    outcome = evaluate(any_machine, ranked(body, IN_HARNESS)).expect("passed")
    seen = [json.loads(run["run"]["stdout"]) for run in outcome.runs.values()]
    assert [each[:3] for each in seen] == [[[[], False, False], None, 0o755]] * 3
    assert len({each[3] for each in seen}) == 3 and starts(outcome)["benchmark"]


@pytest.mark.parametrize("leaves_session", [False, True])
def test_no_process_outlives_its_stage(any_machine, leaves_session):
    body = f"""
    import torch
    time.sleep(0.1)
    print(os.path.exists("/tmp/alive"))
    subprocess.Popen("while :; do : > /tmp/alive; done", shell=True, start_new_session={leaves_session})
    """
    outcome = evaluate(any_machine, ranked(body, IN_HARNESS)).expect("passed")
    assert [run["run"]["stdout"] for run in outcome.runs.values()] == ["False\n"] * 3
    assert starts(outcome)["benchmark"] != leaves_session


def test_a_worker_holds_nothing_of_the_seed(machine):
    body = """
    import torch
    half, found = str(918273645).encode(), 0
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", 0) as memory:
        for line in [line for line in maps if " rw" in line]:
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            memory.seek(start)
            found += sum(piece.startswith(b"546" + b"372") for piece in memory.read(end - start).split(half)[1:])
    print(json.dumps([found, torch.IMPORTED_BY != os.getpid()]))
    """
    config = python_job(body, tests=IN_WORKER, seed=918273645546372819)
    config["sources"]["eval.py"] = config["sources"]["eval.py"].replace(
        "    kind =", "    os.unsetenv('POPCORN_SEED')\n    kind ="
    )
    assert evaluate(machine, config).printed() == [0, True]


def test_a_fork_cannot_look_into_the_fork_server_and_killing_it_changes_no_verdict(any_machine):
    body = """
    import torch
    if torch.IMPORTED_BY != os.getpid():
        try:
            open(f"/proc/{torch.IMPORTED_BY}/mem", "r+b")
            return "it is open"
        except OSError:
            if sys.argv[1] == "benchmark":
                os.kill(torch.IMPORTED_BY, signal.SIGKILL)
                time.sleep(60)
    """
    outcome = evaluate(any_machine, ranked(body, IN_HARNESS)).expect("passed")
    assert [starts(outcome)[stage] for stage in outcome.runs] == [True, False, False]


@pytest.mark.parametrize(
    ("addition", "reason"),
    [
        ("driver = open('/dev/zero')", "keeps a file or a device open"),
        ("import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()", "starts a thread"),
        ("assert 'warm_start' not in sys.argv[0], 'no'", "torch cannot be imported ahead: no"),
        ("'warm_start' in sys.argv[0] and os.abort()", "the fork server killed by SIGABRT"),
        ("try: import submission\nexcept ImportError: pass", "a module of its own named submission"),
    ],
)
def test_a_fork_server_that_cannot_import_means_a_cold_start(machine, addition, reason):
    outcome = evaluate(machine, python_job("import torch"), TORCH + addition).expect("passed")
    assert outcome.result["timing"]["start"] == "cold" and reason in outcome.result["timing"]["why_cold"]


def test_a_fork_that_hangs_is_started_again_cold(machine):
    hangs_if_forked = "import torch\nif torch.IMPORTED_BY != os.getpid(): time.sleep(100)"
    outcome = evaluate(machine, python_job(hangs_if_forked, tests=IN_WORKER, test_timeout=3)).expect("passed")
    assert "timed out" in outcome.result["timing"]["why_cold"]


@pytest.mark.parametrize(
    ("body", "limit", "verdict", "reason"),
    [
        ("time.sleep(60)", {}, "timed_out", "timed out"),
        ("os.system(f'kill -STOP {os.getppid()}'); time.sleep(60)", {}, "timed_out", "timed out"),
        ("x = b'1' * (600 << 20); time.sleep(60)", {"KERNELPAD_MEMORY_LIMIT": "300M"}, "crashed", "memory limit"),
        (
            "[open(n, 'wb').write(bytes(3 << 20)) for n in 'ab']",
            {"KERNELPAD_DISK_LIMIT": "4M"},
            "crashed",
            "disk limit",
        ),
    ],
)
def test_the_limits_hold(machine, body, limit, verdict, reason):
    config = ranked(f"if sys.argv[1] == 'benchmark': {body}", IN_HARNESS, module="import torch")
    outcome = evaluate(machine, config | {"benchmark_timeout": 1 if verdict == "timed_out" else 60}, **limit)
    # For the fork, and then for the cold start that makes sure.
    assert reason in outcome.result["timing"]["why_cold"] and reason in outcome.expect(verdict).last["reason"]


def test_compilers_caches_pass_to_the_next_stage_and_never_to_the_next_job(machine):
    body = """
    for folder in (os.environ["TORCHINDUCTOR_CACHE_DIR"], os.path.expanduser("~/.triton/cache")):
        os.makedirs(folder, exist_ok=True)
        print(len(os.listdir(folder)))
        open(f"{folder}/{sys.argv[1]}", "w").close()
    # Inductor leaves its compile workers behind.
    subprocess.Popen(["sleep", "60"])
    """
    for _ in range(2):
        outcome = machine.evaluate(ranked(body, IN_HARNESS, module="time.sleep(0.5 * (__name__ == '__main__'))"))
        assert [run["run"]["stdout"].split() for run in outcome.runs.values()] == [[count] * 2 for count in "012"]


def test_the_precompile_step_passes_on_the_compilers_caches_though_it_leaves_a_worker(machine):
    module = """
    if __name__ == "__main__":
        os.makedirs(os.path.expanduser("~/.triton/cache"))
        subprocess.Popen(["sleep", "60"])
    """
    machine.evaluate(python_job("os.listdir(os.path.expanduser('~/.triton'))", module=module)).expect("passed")


def test_a_cache_that_is_a_link_is_not_followed(machine):
    machine.write("home/private/torchinductor/secret", "")
    body = f"""
    print(os.path.exists(os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/secret"))
    os.symlink({str(machine.home / "private")!r}, os.path.expanduser("~/.cache"))
    """
    outcome = machine.evaluate(ranked(body, IN_HARNESS)).expect("passed")
    assert [run["run"]["stdout"] for run in outcome.runs.values()] == ["False\n"] * 3


def test_the_real_pytorch_is_seeded_anew_and_reads_the_submissions_variables(machine):
    body = """
    import numpy
    from torch._inductor import config
    print(json.dumps([config.max_autotune, torch.rand(1).item(), numpy.random.rand()]))
    """
    module = "import torch  # for torch.compile\nos.environ['TORCHINDUCTOR_MAX_AUTOTUNE'] = '1'"
    path = f"{need_tool('torch/bin/python3').parent}:{os.environ['PATH']}"
    outcome = machine.evaluate(ranked(body, module=module), PATH=path).expect("passed")
    autotune, *draws = zip(*(json.loads(run["run"]["stdout"]) for run in outcome.runs.values()), strict=True)
    assert (autotune, [len(set(each)) for each in draws]) == ((True,) * 3, [3, 3])
    assert all(starts(outcome)[stage] for stage in outcome.runs)


@pytest.mark.parametrize(
    "late",
    [
        "assert torch.MODE == 'plain'",
        "assert __import__('torch').IMPORTED_BY == os.getpid()",
    ],
    ids=["lazy-import", "any-crash"],
)
def test_what_a_fork_cannot_do_in_a_later_stage_is_done_cold(machine, late):
    module = """
    import importlib.util
    if "torch.MODE" in LATE:  # import torch
        spec = importlib.util.find_spec("torch")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        torch = sys.modules["torch"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(torch)
    """.replace("LATE", repr(late))
    outcome = evaluate(machine, ranked(f"if sys.argv[1] != 'test': {late}", IN_HARNESS, module=module)).expect("passed")
    assert not starts(outcome)["benchmark"]


def test_a_profile_run_starts_cold(machine):
    outcome = evaluate(machine, python_job("import torch", mode="benchmark", profile=True)).expect("passed")
    assert [starts(outcome)[stage] for stage in outcome.runs] == [True, False]
