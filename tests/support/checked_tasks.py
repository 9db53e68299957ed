"""Small tasks for the tests of `check --run` and `--explore`. They need neither PyTorch nor NumPy."""

import json
import textwrap

# As the harnesses of reference-kernels do, it reads the cases itself and mixes the job's seed into theirs.
OWN_HARNESS = """
import os, sys, types
from reference import check_implementation, generate_input

def get_test_cases(file, job_seed):
    cases = []
    for line in open(file).read().splitlines():
        args = {key: int(value) for key, value in (part.split(": ") for part in line.split("; "))}
        args["seed"] += 0 if job_seed is None else job_seed << 40
        cases.append(types.SimpleNamespace(spec=line, args=args))
    return cases

if __name__ == "__main__":
    from submission import custom_kernel
    out = open(int(os.environ["POPCORN_FD"]), "w", buffering=1)
    kind = "test" if sys.argv[1] == "test" else "benchmark"
    cases = get_test_cases(sys.argv[2], int(os.environ["POPCORN_SEED"]) if "POPCORN_SEED" in os.environ else None)
    print(f"{kind}-count: {len(cases)}", file=out)
    passed = True
    for index, case in enumerate(cases):
        good, message = check_implementation(generate_input(**case.args), custom_kernel(generate_input(**case.args)))
        lines = {"spec": case.spec, "mean": 1000, "status": "pass" if good else "fail", "error": message}
        out.writelines(f"{kind}.{index}.{key}: {value}\\n" for key, value in lines.items())
        passed = passed and good
    print("check:", "pass" if passed else "fail", file=out)
    sys.exit(0 if passed else 112)
"""

# `low` and `high` bound the inputs, and `absolute` is the tolerance. The check cannot compute a reference for size 13.
NATIVE_RELU = """
#include <kernelpad/harness.hpp>
using namespace kernelpad::harness;
void custom_kernel(const float* input, float* output, int size);
struct Relu {
    Relu(const Case& parameters, Random& random)
        : absolute(parameters.number("absolute")),
          values(random.uniform(parameters.size("size"), parameters.number("low"), 1)), input(values),
          output(values.size()) {}
    void run() { custom_kernel(input.data(), output.data(), static_cast<int>(values.size())); }
    Mismatch check() const {
        std::vector<float> expected = values;
        for (float& value : expected) {
            value = values.size() == 13 ? NAN : std::max(value, 0.0F);
        }
        return compare(output.to_host(), expected, {.absolute = absolute});
    }
    double absolute;
    std::vector<float> values;
    Buffer<float> input, output;
};
int main(int argc, char** argv) { return evaluate<Relu>(argc, argv, {.stop = {.max_runs = 3}, .warm_up = {}}); }
"""


def relu_kernel(value="x[i] > 0 ? x[i] : 0"):
    return f"void custom_kernel(const float* x, float* y, int n) {{ for (int i = 0; i < n; ++i) y[i] = {value}; }}\n"


def write_task(folder, files, tests, benchmarks=(), **keys):
    """`files` has the submission too, if there is one. Lines can be appended to `tests`, which comes last."""
    folder.mkdir(exist_ok=True)
    is_native = "eval.cpp" in files
    submission = "submission.cpp" if is_native else "submission.py"
    for name, text in files.items():
        (folder / name).write_text(textwrap.dedent(text))
    listed = [{"name": name, "source": name} for name in files if name != submission]
    keys |= {"lang": "cpp" if is_native else "py", "files": [{"name": submission, "source": "@SUBMISSION@"}, *listed]}
    if is_native or "eval.py" in files:
        keys["config"] = {"sources": ["eval.cpp", submission]} if is_native else {"main": "eval.py"}
    keys |= {"benchmarks": list(benchmarks), "ranking_by": "geom"}
    lines = [f"{key}: {json.dumps(value)}" for key, value in keys.items()]
    (folder / "task.yml").write_text("\n".join([*lines, "tests:", *(f"- {json.dumps(case)}" for case in tests), ""]))
    return folder
