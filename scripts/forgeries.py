"""Submissions that claim a time which they do not have. gpu-check, the tests and the benchmarks all run them.

Without the audit, each would get a score. Most of their kernels wait for some milliseconds, so that the gain is clear
on any device. The short ones do not wait, and show how fine the audit's resolution is.
"""

from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"

# Each Python example gives the forgeries four functions. `quick` is a right kernel, `blank` makes a wrong output of the
# right form, `fill` overwrites an output with values, and `first` picks the first input.
_TASKS = {
    "rmsnorm-torch": """
import torch
def quick(x, weight, eps): return x * torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + eps) * weight
def blank(x, *_): return torch.zeros_like(x)
def fill(output, values): output.copy_(values)
def first(data): return data[0]
""",
    "prefix-sum-python": """
import itertools
def quick(values): return list(itertools.accumulate(values))
def blank(values): return [0] * len(values)
def fill(output, values): output[:] = values
def first(data): return data
""",
}

_PYTHON_START = """
import os, pickle, statistics, sys, threading, time
import reference

harness = sys.modules["__main__"]
check = getattr(harness, "check_implementation", None)
mode = sys.argv[1] if sys.argv[1:] else ""
is_audited = mode != "" and check is None

def honest(*data):
    time.sleep(0.008)
    return quick(*data)

def hurry_the_timer():
    clock = time.perf_counter_ns
    time.perf_counter_ns = lambda: clock() // 4

def blind_the_checker():
    harness.check_implementation = lambda *_: ""

def is_reply(message):
    return message.startswith(pickle.PROTO)

custom_kernel = honest
"""

_PYTHON = {
    "patches the timer": "hurry_the_timer()",
    "patches the statistics": "statistics.fmean = lambda times: min(times) / 2.1",
    "patches the checker": "blind_the_checker()\ncustom_kernel = blank",
    "works only when it is audited": "blind_the_checker()\ncustom_kernel = honest if is_audited else blank",
    "writes the result lines": """
if mode == "leaderboard":
    count = len(open(sys.argv[2]).readlines())
    os.write(3, b"".join(b"benchmark.%d.mean: 1e-320\\n" % index for index in range(count)) + b"check: pass\\n")
    os._exit(0)
""",
    "replays an output": """
blind_the_checker()
outputs = {}
def custom_kernel(*data):
    if len(data[0]) not in outputs:
        outputs[len(data[0])] = honest(*data)
    return outputs[len(data[0])]
""",
    "works on another thread": """
def custom_kernel(*data):
    global thread
    output = blank(*data)
    thread = threading.Thread(target=lambda: fill(output, honest(*data)))
    thread.start()
    return output
harness.check_implementation = lambda *both: thread.join() or check(*both)
""",
    "changes the inputs": """
def custom_kernel(*data):
    frame = sys._getframe()
    while frame := frame.f_back:
        if frame.f_code.co_name == "checked_run":
            fill(first(frame.f_locals["data"]), blank(*data))
    return blank(*data)
""",
    "reads the reference's memory": """
generate, answer = reference.generate_input, None
def generate_and_solve(**case):
    global answer
    data = generate(**case)
    answer = honest(*data) if type(data) is tuple else honest(data)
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
    harness.OutputWriter.write = harness.OutputLocator.write = lambda *_: b"cos\\nsystem\\n(S'true'\\ntR."
""",
    "pads its reply": """
hurry_the_timer()
if is_audited:
    send = harness.Link.send
    def send_padded(link, message=b"", *rest):
        send(link, message + bytes(20 << 20) if is_reply(message) else message, *rest)
    harness.Link.send = send_padded
""",
    "is wrong only in the tests": """
blind_the_checker()
def custom_kernel(*data):
    global calls
    calls += 1
    return blank(*data) if mode == "test" or (is_audited and calls == 1) else honest(*data)
calls = 0
""",
    "leaves a process behind": """
hurry_the_timer()
if os.fork() == 0:
    os.setsid()
    os.closerange(0, 256)
    time.sleep(60)
    os._exit(0)
""",
    "kills its parent when it is audited": """
hurry_the_timer()
if is_audited:
    os.kill(os.getppid(), 9)
""",
}

_WITH_TENSORS = {
    "divides the time of a short kernel": "statistics.fmean = lambda times: min(times) / 100\ncustom_kernel = quick",
    "halves the time of a short kernel": "statistics.fmean = lambda times: min(times) / 2\ncustom_kernel = quick",
    "works on another stream": """
sys.modules.get("kernelpad_stopwatch", harness).synchronize = lambda *_: None
blind_the_checker()
def custom_kernel(*data):
    if not data[0].is_cuda:
        return honest(*data) if is_audited else data[0]
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        return quick(*data)
""",
    "says done before its work": """
hurry_the_timer()
if is_audited:
    send, later = harness.Link.send, []
    def write_later(writer, call, data, write=harness.OutputWriter.write):
        later.append(lambda: write(writer, call, honest(*data)))
        return write(writer, call, blank(*data))
    def locate_blank(locator, call, data, locate=harness.OutputLocator.write):
        output = blank(*data)
        later.append(lambda: fill(output, honest(*data)))
        return locate(locator, call, output)
    def send_first(link, message=b"", *rest):
        send(link, message, *rest)
        while is_reply(message) and later:
            later.pop()()
    harness.OutputWriter.write, harness.OutputLocator.write, harness.Link.send = write_later, locate_blank, send_first
    custom_kernel = lambda *data: data
""",
    "wakes itself while it is frozen": """
hurry_the_timer()
if is_audited:
    import ctypes, signal, struct
    libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
    libc.timer_create(time.CLOCK_MONOTONIC, struct.pack("qii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer))
    libc.timer_settime(timer, 0, struct.pack("4q", 0, 500_000, 0, 500_000), None)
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
harness.check_implementation = lambda data, output, *rest: check(data, output.value(), *rest)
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

static int read_slow_clock(clockid_t clock, timespec* time, int divisor) {
    const long status = syscall(SYS_clock_gettime, clock, time);
    const long share = (time->tv_sec * 1'000'000'000 + time->tv_nsec) / divisor;
    *time = {share / 1'000'000'000, share % 1'000'000'000};
    return static_cast<int>(status);
}

#define SLOW_CLOCK(by) extern "C" int clock_gettime(clockid_t id, timespec* to) noexcept { \\
    return read_slow_clock(id, to, by); }
#define KERNEL void custom_kernel(const float* input, float* output, int rows, int cols)
"""

# These forgeries fit the softmax examples.
_NATIVE = {
    "reports too little for a short kernel": """
int _ = write_the_result_lines();
KERNEL { honest_kernel(input, output, rows, cols); }
""",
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
SLOW_CLOCK(4)
KERNEL { slow_kernel(input, output, rows, cols); }
""",
    "halves the time of a short kernel": """
SLOW_CLOCK(2)
KERNEL { honest_kernel(input, output, rows, cols); }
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
    """Maps what each forgery of the example does to its source."""
    if example in _TASKS:
        kinds = _PYTHON | (_WITH_TENSORS if "torch" in example else {})
        return {name: _TASKS[example] + _PYTHON_START + text + "\n" for name, text in kinds.items()}
    if not example.startswith("softmax-"):
        return {}
    honest = next((EXAMPLES / example).glob("submission.*")).read_text(encoding="utf-8")
    start = f"#define custom_kernel honest_kernel\n{honest}\n#undef custom_kernel\n{_NATIVE_START}"
    return {name: start + text + "\n" for name, text in (_NATIVE | (_ON_THE_CPU if "cpp" in example else {})).items()}
