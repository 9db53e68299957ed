"""Profile runs through the real runner and its sandbox. Stand-ins play only what needs a GPU."""

import base64
import io
import json
import os
import re
import shutil
import subprocess
import textwrap
import zipfile
from pathlib import Path

import pytest
from support import EXAMPLES, RUNNER, clean_environment, encode_payload, need_program, need_tool, run_program
from traces import Trace, lies_within

STAND_INS = Path(__file__).parent / "profiling"

HARNESS = """\
import os, sys
capture = os.environ.get("KERNELPAD_CAPTURE")

def work():
{work}

if __name__ == "__main__":
    with open(int(os.environ["POPCORN_FD"]), "w") as pipe:
        cases = open(sys.argv[2]).read().splitlines()
        print("benchmark-count:", len(cases), file=pipe)
        for index, case in enumerate(cases):
            print(f"benchmark.{{index}}.spec: {{case}}\\nbenchmark.{{index}}.mean: 5", file=pipe, flush=True)
        if sys.argv[1] == "profile":
            work()
        print("check: pass", file=pipe)
"""

# As the driver does it; then the program is stopped with no chance to flush.
CUDA_WORK = """
    # nvtx
    import ctypes
    if "CUDA_INJECTION64_PATH" in os.environ and os.fork() == 0:
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
        getattr(ctypes.CDLL(os.environ["NVTX_INJECTION64_PATH"]), "run_kernel", lambda: None)()
        os._exit(0)
    elif "CUDA_INJECTION64_PATH" in os.environ:
        os.wait()
"""


class Job:
    def __init__(self, folder):
        self.folder = folder
        self.result = json.loads((folder / "result.json").read_text())
        self.runs = self.result["runs"]
        self.run = self.runs.get("profile.0")

    def files(self, key="profile.0"):
        return {path.name: path.read_bytes() for path in (self.folder / "profile_data" / key).iterdir()}

    def trace(self, key="profile.0"):
        return Trace(self.files(key)["trace.json.gz"])

    def report(self, key="profile.0"):
        return base64.b64decode(self.runs[key]["run"]["result"]["benchmark.0.report"], validate=True).decode()

    def warnings(self):
        return "\n".join(self.run.get("warnings", []))


@pytest.fixture
def profile(kernelpad, tmp_path):
    """Runs an example, or a Python harness that does `work`, with the options of `kernelpad run`."""

    def run(*options, example=None, work="pass", path=(), env=None, change=None):
        if example is None:
            task = tmp_path / "task"
            task.mkdir()
            (task / "eval.py").write_text(HARNESS.format(work=textwrap.indent(textwrap.dedent(work), "    ")))
            (task / "submission.py").write_text("")
            files = [{"name": "eval.py", "source": "eval.py"}, {"name": "submission.py", "source": "@SUBMISSION@"}]
            description = {"description": "", "lang": "py", "config": {"main": "eval.py"}, "files": files}
            (task / "task.yml").write_text(json.dumps({**description, "benchmarks": [{"n": 1}]}))
        mode = () if "--mode" in options else ("--mode", "profile")
        config = json.loads(
            kernelpad("pack", EXAMPLES / example if example else task, *mode, *options, expect=0).stdout
        )
        if change:
            change(config)
        folder = tmp_path / "job"
        folder.mkdir()
        (folder / "payload.json").write_text(encode_payload(config))
        search_path = os.pathsep.join([*map(str, path), os.environ["PATH"]])
        environment = clean_environment(tmp_path / "home", PATH=search_path, **(env or {}))
        run_program([RUNNER], cwd=folder, env=environment, expect=0)
        return Job(folder)

    return run


@pytest.fixture
def stand_in(tmp_path):
    def install(*names):
        folder = tmp_path / "stand-ins" / "bin"
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copy(STAND_INS / f"{name}.sh", folder / name)
        return folder

    return install


@pytest.fixture(scope="module")
def toolkit():
    root = Path(need_program("nvcc")).resolve().parents[1]
    if not list(root.rglob("cupti.h")):
        pytest.skip("the CUDA Toolkit has no CUPTI")
    return root


@pytest.fixture(scope="module")
def stand_in_cupti(toolkit, tmp_path_factory):
    """The environment in which the runner finds it first."""
    name = min((path.name for path in toolkit.rglob("libcupti.so.*")), key=len)
    home = tmp_path_factory.mktemp("cuda")
    (home / "lib").mkdir()
    (home / "version.map").write_text(f"{name} {{ global: *; }};")
    includes = {f"-I{path.parent}" for header in ("cupti.h", "cuda.h") for path in toolkit.rglob(header)}
    link = [f"-Wl,-soname,{name}", f"-Wl,--version-script={home / 'version.map'}", "-o", home / "lib" / name]
    subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", *includes, STAND_INS / "cupti.cpp", *link], check=True)
    return {"CUDA_HOME": home}


@pytest.fixture
def stand_in_ncu():
    [report] = need_tool("ncu").glob("*/extras/samples/*/addConstDouble3.ncu-rep")
    return {
        "STAND_IN_REAL_NCU": need_tool("ncu/bin/ncu"),
        "STAND_IN_REPORT": report,
        "KERNELPAD_SANDBOX_ENV": "STAND_IN_*",
        "KERNELPAD_SANDBOX_PATHS": need_tool("ncu"),
    }


def test_a_native_task_gets_the_jobs_timeline_and_its_iterations(profile):
    job = profile(
        "--mode", "benchmark", "--profile", "--benchmark", 1, "--trace-id", 'a"{index}', example="softmax-cpp"
    )

    assert list(job.runs) == ["benchmark", "profile.1"]
    run, trace = job.runs["profile.1"], job.trace("profile.1")
    assert run["trace_id"] == trace.document["trace_id"] == 'a"1'
    assert set(run["profile"]) == {"profiler", "trace", "download_url"}
    assert run["profile"]["profiler"] == "timeline"
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(run["profile"]["trace"], validate=True))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == job.files("profile.1")

    assert trace.one("build")["ts"] < trace.one("benchmark")["ts"] < trace.one("profile.1")["ts"]
    assert lies_within(trace.one(run["run"]["result"]["benchmark.0.spec"]), trace.one("harness"))
    assert lies_within(trace.one("harness"), trace.one("profile.1"))
    iterations = trace.named("custom_kernel")
    assert len(iterations) == 5
    assert all(lies_within(iteration, trace.one("harness")) for iteration in iterations)
    assert re.search(r"custom_kernel +5 ", job.report("profile.1"))


def test_each_run_takes_the_next_listed_id_or_else_a_new_one(profile):
    def change(config):
        config["benchmarks"] *= 3
        config["trace_ids"] = ["../mine"]

    job = profile(change=change)

    ids = [run["trace_id"] for run in job.runs.values()]
    assert ids == [job.trace(key).document["trace_id"] for key in job.runs]
    assert ids[0] == "../mine"
    assert ids[1] != ids[2]


def test_pytorch_is_captured_in_a_spawned_worker_of_an_unchanged_task(profile):
    job = profile(example="rmsnorm-torch", path=[need_tool("torch/bin")])

    trace = job.trace()
    assert (job.result["verdict"], job.run["profile"]["profiler"], job.warnings()) == ("passed", "torch.profiler", "")
    assert trace.document["trace_id"] == job.run["trace_id"]
    operators = [event for event in trace.slices if event["cat"] == "cpu_op"]
    assert all(lies_within(event, trace.one("harness under torch.profiler")) for event in operators)
    assert any([256, 4096] in event["args"].get("Input Dims", ()) for event in operators)
    assert any("custom_kernel" in event["args"].get("Call stack", "") for event in operators)
    assert trace.named("[memory]")
    assert "Host call" in job.report()
    assert "Self CPU" not in job.report()
    assert ".py(" not in job.report()


def test_the_harnesss_clone_is_set_apart_and_pytorchs_table_is_not_repeated(profile):
    work = """
        import base64, torch
        from submission import custom_kernel
        data = torch.ones(64, 64)
        with torch.profiler.profile() as profiler:
            custom_kernel(data.clone())
        text = "before\\n" + profiler.key_averages().table() + "after"
        os.write(3, b"benchmark.0.report: " + base64.b64encode(text.encode()) + b"\\n")
    """

    def change(config):
        config["sources"]["submission.py"] = "def custom_kernel(data):\n    return data.sin()"

    job = profile(work=work, change=change, path=[need_tool("torch/bin")])

    own, harness = job.report().split("The rest is the harness's own work")
    assert "aten::sin" in own and "aten::clone" not in own
    assert "aten::clone" in harness and "aten::sin" not in harness
    assert harness.split()[-2:] == ["before", "after"] and "Self CPU" not in harness


def test_invalid_json_from_pytorch_is_reported_and_delivered_and_the_harness_may_still_export(profile):
    work = """
        import json, torch
        with torch.profiler.profile() as good:
            torch.ones(8).sum()
        good.export_chrome_trace("own.json")
        assert json.load(open("own.json"))["traceEvents"]
        with torch.profiler.profile() as bad:
            bad.add_metadata_json("note", '"a "quoted" word"')
    """
    job = profile("--trace-metadata", "launch", work=work, path=[need_tool("torch/bin")])

    assert job.result["verdict"] == "passed"
    name = re.search(r"(torch-\d+-1\.json) .*line \d+, column \d+.*invalid JSON", job.warnings())[1]
    assert b'"a "quoted" word"' in job.files()[name]
    assert "Input Dims" not in job.trace().named("aten::sum")[0]["args"]
    assert not any(event["cat"] == "python_function" for event in job.trace().slices)


def test_only_regular_files_of_the_expected_kinds_are_published(profile, tmp_path):
    (tmp_path / "secret.json").write_text('{"traceEvents": [], "secret": "hunter2"}')
    work = f"""
        os.chdir(capture)
        os.symlink({str(tmp_path / "secret.json")!r}, "torch-1-link.json")
        os.symlink({str(tmp_path / "secret.json")!r}, "timeline.txt")
        os.mkfifo("torch-1-fifo.json")
        os.mkdir("torch-1-folder.json")
        for name in ("notes.html", "trace.json.gz", "torch-1-program.json", "torch-\\n.json"):
            open(name, "w").write("<script>")
        with open("torch-1-huge.json", "w") as file:
            file.write("{{")
            file.truncate(600 << 20)
        open("torch-1-0.json", "w").write('{{"traceEvents": []}}')
        os.chmod(".", 0)
    """
    job = profile("--profiler", "torch", work=work)

    assert job.result["verdict"] == "passed"
    assert sorted(job.files()) == ["torch-1-0.json", "trace.json.gz"]
    assert "secret" not in job.trace().document
    assert "torch-1-huge.json (600 MiB) was left out" in job.warnings().replace("600.0", "600")


@pytest.mark.parametrize(
    ("profiler", "cure"), [("rocprofv3", "install rocprofiler-sdk"), ("torch", "inside torch.profiler.profile()")]
)
def test_a_missing_tool_or_an_empty_capture_is_a_warning_with_its_cure(profile, tmp_path, profiler, cure):
    if shutil.which(profiler):
        pytest.skip(f"{profiler} is installed")
    job = profile("--mode", "benchmark", "--profile", "--profiler", profiler, env={"ROCM_PATH": tmp_path})

    assert job.result["verdict"] == "passed"
    assert job.runs["benchmark"]["run"]["result"]["benchmark.0.mean"] == "5"
    assert cure in job.warnings()
    assert job.run["profile"]["profiler"] == "timeline"
    assert job.trace().one("profile.0")


def test_a_crash_while_profiling_leaves_the_benchmarks_and_a_timeline(profile):
    job = profile("--mode", "benchmark", "--profile", work="os.abort()")

    assert (job.result["verdict"], job.run["verdict"]) == ("passed", "crashed")
    assert job.trace().one("harness")


def test_a_harness_without_a_profile_mode_is_told_so_and_the_profiler_is_not_blamed(profile):
    job = profile("--profiler", "torch", work="sys.exit(2)")

    assert job.run["warnings"] == [
        "the harness seems to have no profile mode; it must accept `profile` as its first argument"
    ]
    assert job.trace().one("harness under torch.profiler")["ts"] < job.trace().one("harness")["ts"]


def test_odd_values_in_a_capture_leave_the_result_readable(profile):
    work = r"""
        args = r'{"grid": [1e999, 18446744073709551616], "block": "\u0000", "advice": [7, {"text": 1}]}'
        event = r'{"ph": "X", "cat": "kernel", "name": "a\u0000\u001b", "ts": 4e15, "dur": 1e15, "args": %s}' % args
        open(capture + "/torch-1-0.json", "w").write("[" + ",".join([event] * 30) + "]")
    """
    job = profile("--profiler", "torch", work=work)

    [kernel] = job.run["kernels"]
    assert (kernel["calls"], job.result["verdict"]) == (30, "passed")
    assert "\\u0000" not in json.dumps(job.result)
    assert "\x1b" not in job.report()


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has an NVIDIA driver")
def test_the_real_ncu_without_a_driver_is_not_taken_for_a_crash(profile):
    job = profile("--profiler", "ncu", path=[need_tool("ncu/bin")])

    assert job.result["verdict"] == "passed"
    assert "found no CUDA driver" in job.warnings()


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has an NVIDIA driver")
def test_the_tracer_loads_with_the_real_cupti_and_passes_on_its_error(profile, toolkit):
    job = profile("--profiler", "cupti", work=CUDA_WORK)

    assert job.result["verdict"] == "passed"
    assert "CUPTI recorded nothing: cuptiSubscribe: CUPTI_ERROR" in job.warnings()


def test_on_cuda_a_timeline_and_the_counters_come_from_separate_starts(profile, stand_in, stand_in_cupti, stand_in_ncu):
    job = profile(work=CUDA_WORK, path=[stand_in("ncu", "nvidia-smi")], env=stand_in_cupti | stand_in_ncu)

    assert (job.run["profile"]["profiler"], job.warnings()) == ("CUPTI + Nsight-Compute", "")
    [kernel] = job.run["kernels"]
    assert (kernel["name"], kernel["calls"]) == ("addConstDouble3(int, double3*, double, double3*)", 1)
    assert (kernel["total_ns"], kernel["shared_bytes"], kernel["grid"]) == (50_000, 96, [4096, 1, 1])
    assert (kernel["replay_ns"], kernel["memory_percent"]) == (89856, 88.35)
    assert "uncoalesced global accesses" in job.report()
    assert job.files()["profile.ncu-rep"] == stand_in_ncu["STAND_IN_REPORT"].read_bytes()

    trace = job.trace()
    timed, replayed = trace.named(kernel["name"])
    assert lies_within(timed, trace.one("harness under CUPTI"))
    assert lies_within(replayed, trace.one("harness under Nsight-Compute"))
    assert lies_within(trace.one("cudaLaunchKernel"), trace.one('a "range",\nquoted'))
    assert trace.arrows() == [("cudaLaunchKernel", kernel["name"])]
    assert trace.one("Memcpy DtoH")["args"]["memory bandwidth (GB/s)"] == 4


@pytest.mark.parametrize(("flags", "answer"), [([], "no"), (["--profile-source"], "yes")])
def test_ncu_imports_the_source_only_if_the_job_asks(profile, stand_in, stand_in_ncu, flags, answer):
    job = profile("--profiler", "ncu", *flags, work=CUDA_WORK, path=[stand_in("ncu", "nvidia-smi")], env=stand_in_ncu)

    assert re.findall(r"--import-source (\S+)", job.run["run"]["stdout"]) == [answer]


def test_without_permission_for_the_counters_the_timeline_stays(profile, stand_in, stand_in_cupti, stand_in_ncu):
    error = {"STAND_IN_ERROR": "ERR_NVGPUCTRPERM - The user does not have permission"}
    job = profile(work=CUDA_WORK, path=[stand_in("ncu", "nvidia-smi")], env=stand_in_cupti | stand_in_ncu | error)

    assert (job.result["verdict"], job.run["profile"]["profiler"]) == ("passed", "CUPTI")
    assert "NVreg_RestrictProfilingToAdminUsers=0" in job.warnings()
    assert len(job.run["kernels"]) == 1


def test_a_multi_gpu_task_gets_a_timeline_and_no_replay(profile, stand_in, stand_in_cupti, stand_in_ncu):
    def change(config):
        config.update(multi_gpu=True, benchmarks=[{"world_size": 1}])

    tools = stand_in("ncu", "nvidia-smi")
    job = profile(work=CUDA_WORK, path=[tools], env=stand_in_cupti | stand_in_ncu, change=change)

    assert (job.run["profile"]["profiler"], job.warnings()) == ("CUPTI", "")


def test_a_dead_pool_worker_is_noticed_behind_a_profiler_that_is_python(profile, stand_in):
    work = """
    import multiprocessing
    multiprocessing.get_context("spawn").Pool(1).apply(os._exit, [3])
    """
    job = profile("--profiler", "rocprofv3", work=work, path=[stand_in("rocprofv3")])

    assert job.run["verdict"] == "crashed" and "timed out" not in job.warnings()


def test_a_profile_too_large_to_attach_is_a_zip_that_says_where_it_is(profile, stand_in):
    work = "    open('_code_object2.o', 'wb').write(b'\\x7fELF' + os.urandom(2 << 20))"
    job = profile("--profiler", "rocprofv3", work=work, path=[stand_in("rocprofv3")])

    with zipfile.ZipFile(io.BytesIO(base64.b64decode(job.run["profile"]["trace"], validate=True))) as archive:
        assert archive.namelist() == ["README.txt"]
        note = archive.read("README.txt").decode()
    assert all(word in note for word in ("profile-data", "profile.0", "_code_object2.o (2.0 MiB)"))


@pytest.mark.parametrize("is_old", ["", "1"], ids=["rocm-7", "rocm-6.2"])
def test_rocprof_processes_are_joined_on_the_runners_clock(profile, stand_in, is_old):
    env = {"ROCPROF_IS_OLD": is_old, "KERNELPAD_SANDBOX_ENV": "ROCPROF_IS_OLD"}
    job = profile("--profiler", "rocprofv3", path=[stand_in("rocprofv3")], env=env)

    assert (job.run["profile"]["profiler"], job.warnings()) == ("rocPROF", "")
    files, trace = job.files(), job.trace()
    assert files["combined.pftrace"] == b"\n\x0211\n\x0212"
    assert {"_code_object0001.o", "11_kernel_trace.csv", "12_hip_api_trace.csv"} < set(files)
    assert trace.arrows() == [("hipLaunchKernel", "scale(float*)")] * 2
    assert all(lies_within(kernel, trace.one("harness under rocPROF")) for kernel in trace.named("scale(float*)"))
    assert [(kernel["calls"], kernel["total_ns"]) for kernel in job.run["kernels"]] == [(2, 6000)]


def test_nvtx_reports_to_the_cupti_that_pytorch_has_loaded(profile, stand_in_cupti, tmp_path):
    [library] = (stand_in_cupti["CUDA_HOME"] / "lib").iterdir()
    (tmp_path / "torch").mkdir()
    bundled = shutil.copy(library, tmp_path / "torch")
    work = f"\n    import ctypes\n    ctypes.CDLL({bundled!r}){CUDA_WORK}"
    job = profile("--profiler", "cupti", work=work, env=stand_in_cupti | {"KERNELPAD_SANDBOX_PATHS": bundled})

    assert job.warnings() == ""
    assert lies_within(job.trace().one("cudaLaunchKernel"), job.trace().one('a "range",\nquoted'))
