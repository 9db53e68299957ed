"""The played device itself. These tests need no checkout of another project."""

import inspect
import json
import runpy
import subprocess

import pytest
from real_tasks import PLAYED
from support import clean_environment

Queue = runpy.run_path(PLAYED / "played_queue.py")["Queue"]


class Clock:
    now = 0

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def queue(clock):
    return Queue(lambda: clock.now, clock.sleep)


def test_kernels_run_in_order_behind_the_host(queue, clock):
    queue.launch(lambda: clock.sleep(3))
    queue.launch(lambda: clock.sleep(2), extra_seconds=10)
    assert (queue.host_time(), queue.end_time()) == (0, 15)
    queue.wait()
    assert clock.now == queue.host_time() == queue.end_time() == 15


@pytest.mark.parametrize(("flush", "waits", "seen"), [(0, False, 6), (3, False, 3), (20, False, 1), (20, True, 6)])
def test_queued_work_hides_the_hosts_time_unless_the_host_waits(queue, clock, flush, waits, seen):
    queue.launch(lambda: None, extra_seconds=flush)
    start = queue.end_time()
    if waits:
        queue.wait()
    clock.sleep(5)
    queue.launch(lambda: clock.sleep(1))
    assert queue.end_time() - start == seen


# PyTorch's Python has no pytest and is slow to start, so one process runs each check in a fork.
SERVER = """
import contextlib, json, os, sys, traceback
import played_device, played_nvidia, torch

@contextlib.contextmanager
def raises(words):
    try:
        yield
    except (RuntimeError, TypeError) as error:
        assert words in str(error), error
    else:
        raise AssertionError("nothing was raised")

for line in sys.stdin:
    source, name = json.loads(line)
    if not os.fork():
        try:
            exec(source)
            globals()[name](torch, raises)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    print(os.wait()[1], flush=True)
"""


def a_tensor_knows_its_device_and_is_copied_between_devices(torch, raises):
    host = torch.ones(4)
    device = host.cuda()
    layer = torch.nn.Linear(4, 4).to("cuda")
    for tensor in (device, device[1:], device + 1, host.to(device), layer(device), torch.zeros_like(device)):
        assert tensor.is_cuda and tensor.device == tensor.untyped_storage().device == torch.device("cuda:0")
    for tensor in (host, device.cpu(), device.to("cpu", torch.half), torch.empty(4).copy_(device)):
        assert tensor.is_cpu and tensor.untyped_storage().device.type == "cpu"
    assert device.untyped_storage().clone().device.type == "cuda"
    device.add_(1)
    assert (host.tolist(), device.tolist()) == ([1] * 4, [2] * 4) and device.cuda() is device
    with raises("copied to the host first"):
        device.numpy()


def events_time_the_device_while_the_host_goes_on(torch, raises):
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    torch.cuda._sleep(3600e9)
    torch.ones(4, device="cuda").exp()
    end.record()
    assert start.query() and not end.query()
    with raises("has not reached both events"):
        start.elapsed_time(end)


def whatever_needs_a_value_on_the_host_waits(torch, raises):
    device, start, end = torch.ones(1, device="cuda"), torch.cuda.Event(), torch.cuda.Event()
    waits = [torch.cuda.synchronize, end.synchronize, device.item, device.cpu, torch.ones(1).cuda, device.nonzero]
    for wait in waits:
        start.record()
        torch.cuda._sleep(20e6)
        end.record()
        wait()
        assert start.elapsed_time(end) > 19.99


def a_cache_flush_takes_time_but_no_memory(torch, raises):
    import played_device

    before = played_device.queue.end_time()
    flushed = torch.randn((16000, 1024, 1024), device="cuda")
    flushed.zero_()
    assert played_device.queue.end_time() - before > 0.067 and flushed.untyped_storage().nbytes() == 4
    with raises("can only fill"):
        flushed.sum()


def a_graph_runs_its_kernels_at_each_replay_and_not_at_capture(torch, raises):
    values, calls, graph = torch.ones(4, device="cuda"), [], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        calls.append(1)
        values[:2] += 1
        output = (values * 10)[1:]
    assert values.tolist() == [1] * 4 and output.isnan().all()
    graph.replay()
    assert output.tolist() == [20, 10, 10]
    values.fill_(5)
    graph.replay()
    assert (output.tolist(), calls) == ([60, 50, 50], [1])


def a_replay_takes_the_devices_time_and_capture_cannot_wait(torch, raises):
    graph, event = torch.cuda.CUDAGraph(), torch.cuda.Event()
    with torch.cuda.graph(graph):
        torch.cuda._sleep(3600e9)
        with raises("while a graph is captured"):
            torch.ones(1, device="cuda").item()
    event.record()
    assert event.query()
    graph.replay()
    event.record()
    assert not event.query()


def the_device_has_a_random_generator_of_its_own(torch, raises):
    def draw(seed, device):
        seed(7)
        return torch.randn(8, device=device).tolist()

    assert draw(torch.manual_seed, "cuda") == draw(torch.cuda.manual_seed, "cuda") != draw(torch.manual_seed, "cpu")
    assert draw(torch.default_generator.manual_seed, "cuda") != draw(torch.default_generator.manual_seed, "cuda")
    state = torch.get_rng_state()
    torch.empty(8, device="cuda").uniform_()
    assert torch.equal(state, torch.get_rng_state())
    first, second = (torch.rand(8, device="cuda", generator=torch.Generator("cuda").manual_seed(1)) for _ in range(2))
    assert torch.equal(first, second)


def the_nvfp4_product_decodes_values_and_tiled_scales(torch, raises):
    # Each byte of the first holds 1 and -3, and each byte of the second 2 and 0.5.
    a, b = (torch.full((128, 32), byte, dtype=torch.uint8, device="cuda") for byte in (0xD2, 0x14))
    a, b = a.view(torch.float4_e2m1fn_x2), b.view(torch.float4_e2m1fn_x2)
    ones, scales = torch.ones(512, device="cuda"), torch.ones(512, device="cuda")
    # This is the scale of row 33, columns 32 to 47.
    scales[1 * 16 + 1 * 4 + 2] = 3
    product = torch._scaled_mm(a, b.T, scales, ones, out_dtype=torch.half)
    assert product.is_cuda and product[:, 0].tolist() == [24 if row == 33 else 16 for row in range(128)]


CHECKS = [
    a_tensor_knows_its_device_and_is_copied_between_devices,
    events_time_the_device_while_the_host_goes_on,
    whatever_needs_a_value_on_the_host_waits,
    a_cache_flush_takes_time_but_no_memory,
    a_graph_runs_its_kernels_at_each_replay_and_not_at_capture,
    a_replay_takes_the_devices_time_and_capture_cannot_wait,
    the_device_has_a_random_generator_of_its_own,
    the_nvfp4_product_decodes_values_and_tiled_scales,
]


@pytest.fixture(scope="module")
def pytorch(played_device, folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = clean_environment(folder, **played_device, PYTHONPATH=PLAYED)
    with subprocess.Popen(["python3", "-B", "-c", SERVER], cwd=folder, env=environment, **pipes) as process:
        yield process


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_in_pytorch(pytorch, check):
    print(json.dumps([inspect.getsource(check), check.__name__]), file=pytorch.stdin, flush=True)
    assert pytorch.stdout.readline() == "0\n", "the traceback is in the captured stderr"
