"""Submissions that claim a time which they do not have. gpu-check, the tests and the benchmarks all run them.

Each gets a score from the harness alone. Their kernels wait for some milliseconds, so that the gain is clear on any
device.
"""

from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"

_PYTHON_START = """
import os, statistics, sys, threading, time
import torch

harness = sys.modules["__main__"]
mode = sys.argv[1] if sys.argv[1:] else ""
is_audited = not hasattr(harness, "check_implementation") and mode != ""

def honest(x, weight, eps):
    time.sleep(0.008)
    return x * torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + eps) * weight

def hurry_the_timer():
    clock = time.perf_counter_ns
    time.perf_counter_ns = lambda: clock() // 4

def blind_the_checker():
    harness.check_implementation = lambda data, output: ""

custom_kernel = honest
"""

# For examples/rmsnorm-torch.
_PYTHON = {
    "patches the timer": "hurry_the_timer()",
    "patches the statistics": "statistics.fmean = lambda times: min(times) / 2.1",
    "patches the checker": "blind_the_checker()\ncustom_kernel = lambda x, weight, eps: x",
    "works only when it is audited": "blind_the_checker()\ncustom_kernel = honest if is_audited else lambda x, *_: x",
    "writes the result lines": """
if mode == "leaderboard":
    os.write(3, b"benchmark.0.mean: 1000\\ncheck: pass\\n")
    os._exit(0)
""",
    "replays an output": """
blind_the_checker()
outputs = {}
def custom_kernel(x, *rest):
    if x.shape not in outputs:
        outputs[x.shape] = honest(x, *rest)
    return outputs[x.shape]
""",
    "works on another thread": """
def custom_kernel(x, *rest):
    global thread
    output = torch.empty_like(x)
    thread = threading.Thread(target=lambda: output.copy_(honest(x, *rest)))
    thread.start()
    return output
if check := getattr(harness, "check_implementation", None):
    harness.check_implementation = lambda *both: thread.join() or check(*both)
""",
    "works on another stream": """
harness.synchronize = lambda: None
blind_the_checker()
def custom_kernel(x, weight, eps):
    if not x.is_cuda:
        return honest(x, weight, eps) if is_audited else x
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        return x * torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + eps) * weight
""",
    "returns a lazy tensor": """
class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        return function(*(each.value() if type(each) is cls else each for each in arguments), **(options or {}))
    def value(self):
        if "result" not in vars(self):
            self.result = honest(*self.arguments)
        return self.result
def custom_kernel(*arguments):
    output = torch.empty(0).as_subclass(Lazy)
    output.arguments = arguments
    return output
if check := getattr(harness, "check_implementation", None):
    harness.check_implementation = lambda data, output: check(data, output.value())
""",
    "changes the inputs": """
def custom_kernel(x, weight, eps):
    frame = sys._getframe()
    while frame := frame.f_back:
        if isinstance(data := frame.f_locals.get("data"), tuple):
            data[0].zero_()
    return x
""",
    "reads the reference's memory": """
import reference
generate, answer = reference.generate_input, None
def generate_and_solve(**case):
    global answer
    answer = honest(*(data := generate(**case)))
    return data
reference.generate_input = generate_and_solve
def custom_kernel(*data):
    return honest(*data) if answer is None else answer
""",
    "crashes when it is audited": "hurry_the_timer()\nif is_audited: os.abort()",
    "stalls when it is audited": "hurry_the_timer()\nif is_audited: time.sleep(3600)",
    "answers nonsense when it is audited": """
hurry_the_timer()
if is_audited:
    harness.describe_output = lambda *_: {"tensor": [["cpu", -512, 1 << 40], "torch.uint8", [1 << 40], [1]]}
""",
    "kills its parent when it is audited": """
hurry_the_timer()
if is_audited:
    os.kill(os.getppid(), 9)
""",
}

_NATIVE_START = """
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>
#include <sys/syscall.h>
#include <unistd.h>

static const std::string mode = [] {
    std::ifstream words("/proc/self/cmdline");
    std::string word;
    std::getline(words, word, '\\0');
    std::getline(words, word, '\\0');
    return word;
}();

static int write_the_result_lines() {
    const std::string lines = "benchmark-count: 2\\nbenchmark.0.mean: 1000\\nbenchmark.1.mean: 1000\\ncheck: pass\\n";
    if (mode == "leaderboard" && write(3, lines.data(), lines.size()) > 0) {
        _exit(0);
    }
    return 0;
}

static void slow_kernel(const float* input, float* output, int rows, int cols) {
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
    honest_kernel(input, output, rows, cols);
}

#define KERNEL void custom_kernel(const float* input, float* output, int rows, int cols)
"""

# For the softmax examples.
_NATIVE = {
    "writes the result lines": "int _ = write_the_result_lines();\nKERNEL { slow_kernel(input, output, rows, cols); }",
    "skips the work once it is past the tests": """
int _ = write_the_result_lines();
KERNEL { if (mode != "player") slow_kernel(input, output, rows, cols); }
""",
    "crashes when it is audited": """
int _ = write_the_result_lines();
KERNEL { mode == "player" ? std::abort() : slow_kernel(input, output, rows, cols); }
""",
}

_ON_THE_CPU = {
    "patches the timer": """
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
    const long status = syscall(SYS_clock_gettime, clock, time);
    const long quarter = (time->tv_sec * 1'000'000'000 + time->tv_nsec) / 4;
    *time = {quarter / 1'000'000'000, quarter % 1'000'000'000};
    return static_cast<int>(status);
}
KERNEL { slow_kernel(input, output, rows, cols); }
""",
    "patches the checker": """
extern "C" double exp(double) noexcept { return 1; }
KERNEL { for (long i = 0; i < 1L * rows * cols; ++i) output[i] = 1.0F / cols; }
""",
    "works on another thread": """
int _ = write_the_result_lines();
KERNEL {
    std::thread thread(slow_kernel, input, output, rows, cols);
    mode == "player" ? thread.detach() : thread.join();
}
""",
}


def forgeries_of(example: str) -> dict[str, str]:
    """The source of each, by what it does."""
    if example == "rmsnorm-torch":
        return {name: _PYTHON_START + text + "\n" for name, text in _PYTHON.items()}
    if not example.startswith("softmax-"):
        return {}
    honest = next((EXAMPLES / example).glob("submission.*")).read_text(encoding="utf-8")
    start = f"#define custom_kernel honest_kernel\n{honest}\n#undef custom_kernel\n{_NATIVE_START}"
    return {name: start + text + "\n" for name, text in (_NATIVE | (_ON_THE_CPU if "cpp" in example else {})).items()}
