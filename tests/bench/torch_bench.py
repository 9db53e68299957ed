"""A ranked PyTorch job with a C++ extension.

The task is `examples/rmsnorm-torch`, with PyTorch for the CPU. The submission builds its kernel with `load_inline` and
`-O3`. kernelpad's time is all of `kernelpad-runner`, sandbox and three stages included, for one job after another on
a machine whose cache starts empty. The baseline is what kernelbot does, without a sandbox: three times it runs the
submission as a script and then one stage. It too builds the extension only once, since PyTorch keeps it.
"""

import os

from measuring import Row, times_less
from runner_jobs import evaluate, new_folder, pack, ranked_stages, write_task
from support import EXAMPLES, TOOLS

TASK = EXAMPLES / "rmsnorm-torch"
# PyTorch would use a ccache on PATH, which only costs time when it starts empty.
VARIABLES = {
    "PATH": f"{TOOLS}/torch/bin:{os.environ['PATH']}",
    "TORCH_NO_COMPILER_WRAPPER": 1,
    "KERNELPAD_SANDBOX_ENV": "TORCH_NO_COMPILER_WRAPPER",
}

SUBMISSION = '''
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor rmsnorm(torch::Tensor x, torch::Tensor weight, double eps) {
    torch::Tensor output = torch::empty_like(x);
    const int64_t cols = x.size(1);
    const float* weights = weight.data_ptr<float>();
    for (int64_t row = 0; row < x.size(0); ++row) {
        const float* in = x.data_ptr<float>() + row * cols;
        float* out = output.data_ptr<float>() + row * cols;
        double squares = 0;
        for (int64_t col = 0; col < cols; ++col) squares += in[col] * in[col];
        const float scale = 1 / std::sqrt(squares / cols + eps);
        for (int64_t col = 0; col < cols; ++col) out[col] = in[col] * scale * weights[col];
    }
    return output;
}
"""

custom_kernel = load_inline("rmsnorm", SOURCE, functions=["rmsnorm"], extra_cflags=["-O3"]).rmsnorm
'''


def as_kernelbot_does(bench, config):
    folder = write_task(bench, config)
    variables = {**VARIABLES, "HOME": new_folder(bench), "POPCORN_FD": 1}
    seconds = 0
    for arguments in ranked_stages(config, folder):
        script = bench.run(["python3", "submission.py"], cwd=folder, env=variables)
        stage = bench.run(["python3", config["main"], *arguments], cwd=folder, env=variables)
        assert "check: pass" in stage.stdout
        seconds += script.seconds + stage.seconds
    return seconds


def measure(bench):
    (bench.folder / "submission.py").write_text(SUBMISSION)
    config, cache = pack(bench, TASK, "submission.py", "--mode", "leaderboard"), new_folder(bench)

    def job():
        return evaluate(bench, config, cache, **VARIABLES).seconds

    first, second = job(), job()
    later, baseline = bench.alternate(1, job, lambda: as_kernelbot_does(bench, config))
    yield Row("The first job", "s", [first], baseline)
    yield Row("The second, which also precompiles PyTorch's headers", "s", [second], baseline)
    yield Row("Each later job", "s", later, baseline, times_less(1.5))
