"""Importing this gives the CPU build of PyTorch a device called "cuda". It is for tests only.

A device tensor is a CPU tensor whose storage is marked. Each PyTorch call on one is a kernel in the queue of
played_queue.py, which all streams share. Only the importing thread sees the device, and autograd does not.
"""

import contextlib
import ctypes
import functools
import math
import re

import torch
from played_queue import Queue

CUDA = torch.device("cuda", 0)
MEMORY_BYTES = 80 << 30
BYTES_PER_SECOND = 2e12
CYCLES_PER_SECOND = 1e9
# Harnesses flush the cache by writing up to 62.5 GiB. A tensor this large takes the time for that, but has no values.
FLUSH_BYTES = 256 << 20

# The host needs a value or a size from these calls, so it waits for the device.
_READS = {"item", "tolist", "equal", "allclose", "nonzero", "unique", "bincount", "masked_select"}
_READS |= {f"__{name}__" for name in ("bool", "int", "float", "index", "repr", "format")}
_NO_KERNEL = {"__get__", "__set__", "__len__", "_parse_to", "size", "dim", "stride", "numel", "element_size"}
_NO_KERNEL |= {"data_ptr", "untyped_storage", "storage_offset", "is_contiguous", "is_conj", "is_neg"}
_RANDOM = re.compile("rand|normal|uniform|bernoulli|multinomial|dropout|exponential|cauchy|geometric|poisson")

queue = Queue()
_generator = torch.Generator()
_generator.seed()
_capturing = None


def _tensors(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for item in value for tensor in _tensors(item)] if isinstance(value, (tuple, list)) else []


def _is_on_device(tensor):
    return hasattr(tensor.untyped_storage(), "is_played")


def _names_device(device):
    return isinstance(device, int) or str(device).startswith("cuda")


def _mark(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().is_played = True
    return result


def synchronize(device=None):
    _release_hold()
    if _capturing:
        raise RuntimeError("the host cannot wait for the played device while a graph is captured")
    queue.wait()


def _release_hold():
    global _capturing
    if isinstance(_capturing, Hold):
        hold, _capturing = _capturing, None
        hold.release()


def _launch(kernel, inputs=(), extra_seconds=0.0):
    if _capturing:
        return _capturing.add(kernel, inputs, extra_seconds)
    return queue.launch(kernel, extra_seconds)


class Graph:
    """Capture has to run each kernel to learn its output's shape, so it undoes their effects when it ends."""

    def __init__(self):
        self._kernels, self._extra_seconds = [], 0.0
        self._bytes_before = {}

    def add(self, kernel, inputs, extra_seconds):
        for storage in {tensor.untyped_storage() for tensor in inputs} - self._bytes_before.keys():
            self._bytes_before[storage] = ctypes.string_at(storage.data_ptr(), storage.nbytes())
        result = kernel()
        for storage in {tensor.untyped_storage() for tensor in _tensors(result)} - self._bytes_before.keys():
            self._bytes_before[storage] = b"\xff" * storage.nbytes()
        self._kernels.append((kernel, _tensors(result)))
        self._extra_seconds += extra_seconds
        return result

    def capture_begin(self):
        global _capturing
        _capturing = self

    def capture_end(self):
        global _capturing
        _capturing = None
        for storage, before in self._bytes_before.items():
            ctypes.memmove(storage.data_ptr(), before, len(before))
        self._bytes_before.clear()

    def replay(self):
        with torch._C.DisableTorchFunction():
            _launch(self._run, extra_seconds=self._extra_seconds)

    def _run(self):
        for kernel, outputs in self._kernels:
            for captured, fresh in zip(outputs, _tensors(kernel()), strict=True):
                if captured.untyped_storage() is not fresh.untyped_storage():
                    captured.untyped_storage().copy_(fresh.untyped_storage())


class Hold(Graph):
    """The kernels that wait behind a host function. They run at once for their shapes, and again after the function."""

    def __init__(self):
        super().__init__()
        self.host_functions = []

    def add(self, kernel, inputs, extra_seconds):
        # Nothing is undone afterwards, since another process may write the inputs meanwhile.
        result = kernel()
        self._kernels.append((kernel, _tensors(result)))
        self._extra_seconds += extra_seconds
        return result

    def release(self):
        queue.wait()
        for function in self.host_functions:
            function()
        # A shape that depended on stale values leaves wrong outputs here, where a GPU would have made the host wait.
        with contextlib.suppress(RuntimeError, IndexError):
            self.replay()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
def _launch_host_function(function, argument):
    global _capturing
    _capturing = _capturing or Hold()
    _capturing.host_functions.append(functools.partial(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function), argument))


@contextlib.contextmanager
def capture(graph, **_):
    synchronize()
    graph.capture_begin()
    try:
        yield
    finally:
        graph.capture_end()


class Event:
    def __init__(self, enable_timing=False):
        self._time = None

    def record(self, stream=None):
        self._time = queue.end_time()

    def query(self):
        return self._time is None or self._time <= queue.host_time()

    def synchronize(self):
        queue.wait_until(self._time or 0.0)

    def elapsed_time(self, end):
        if not (self.query() and end.query()):
            raise RuntimeError("the played device has not reached both events")
        return (end._time - self._time) * 1e3


class Stream:
    cuda_stream = 0
    synchronize = staticmethod(synchronize)

    def wait_stream(self, other):
        """The streams share one queue, so each is behind the others' earlier work already."""


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        pass


def manual_seed(seed):
    # A GPU draws other numbers than the CPU does from the same seed.
    _generator.manual_seed(int(seed) ^ 0x5A5A5A5A)


def _with_device_generator(kernel):
    host_state = torch.default_generator.get_state()
    torch.default_generator.set_state(_generator.get_state())
    try:
        return kernel()
    finally:
        _generator.set_state(torch.default_generator.get_state())
        torch.default_generator.set_state(host_state)


def _move(name, tensor, *arguments, copy=False, **options):
    """Tensor.to, Tensor.cuda and Tensor.cpu."""
    was_on_device = _is_on_device(tensor)
    to_device, dtype, non_blocking = name == "cuda", None, options.get("non_blocking")
    if name == "to":
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*arguments, **options)
        to_device = was_on_device if device is None else _names_device(device)
        if arguments and isinstance(arguments[0], torch.Tensor):
            to_device = _is_on_device(arguments[0])
    crosses = to_device != was_on_device
    if crosses and not non_blocking:
        _release_hold()
    kernel = functools.partial(tensor.to, dtype or tensor.dtype, copy=copy or crosses)
    result = _launch(kernel, [tensor]) if to_device or was_on_device else kernel()
    if crosses and not non_blocking:
        synchronize()
    return _mark(result) if to_device else result


def _flush_buffer(name, arguments, options):
    """The tensor without values that this call asks for, or None if it asks for an ordinary one."""
    if name not in ("empty", "zeros", "rand", "randn") or not arguments:
        return None
    shape = arguments if isinstance(arguments[0], int) else arguments[0]
    size = math.prod(shape) * (options.get("dtype") or torch.float32).itemsize
    if size < FLUSH_BYTES:
        return None
    buffer = torch.zeros((), dtype=options.get("dtype")).expand(shape)
    buffer.untyped_storage().seconds_to_write = size / BYTES_PER_SECOND
    _launch(lambda: None, extra_seconds=0 if name == "empty" else size / BYTES_PER_SECOND)
    return _mark(buffer)


def _run_kernel(function, name, arguments, options, inputs):
    extra_seconds = sum(getattr(tensor.untyped_storage(), "seconds_to_write", 0) for tensor in inputs)
    if extra_seconds and name not in ("fill_", "zero_"):
        raise RuntimeError(f"the played device can only fill a tensor of {FLUSH_BYTES >> 20} MiB or more")
    if not inputs and (buffer := _flush_buffer(name, arguments, options)) is not None:
        return buffer
    kernel = functools.partial(function, *arguments, **options)
    if options.get("generator") is None and _RANDOM.search(name):
        kernel = functools.partial(_with_device_generator, kernel)
    if name in _READS or any(tensor.dtype == torch.bool for tensor in inputs if name == "__getitem__"):
        _release_hold()
    result = _launch(kernel, inputs, extra_seconds)
    if name == "copy_" and _is_on_device(inputs[0]) != _is_on_device(inputs[1]):
        synchronize()
        return result
    if name in _READS:
        synchronize()
    return _mark(result)


def _over_foreign_memory(owner):
    interface = owner.__cuda_array_interface__
    memory = (ctypes.c_char * interface["shape"][0]).from_address(interface["data"][0])
    memory.owner = owner
    return _mark(torch.frombuffer(memory, dtype=torch.uint8))


_ON_DEVICE = {
    torch.Tensor.device.__get__: CUDA,
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
}


class _Device(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = getattr(function, "__name__", ""), options or {}
        if name in _NO_KERNEL:
            is_answered = function in _ON_DEVICE and _is_on_device(arguments[0])
            return _ON_DEVICE[function] if is_answered else function(*arguments, **options)
        if name in ("to", "cuda", "cpu"):
            return _move(name, *arguments, **options)
        if name == "as_tensor" and hasattr(arguments[0], "__cuda_array_interface__"):
            return _over_foreign_memory(arguments[0])
        inputs = _tensors([*arguments, *options.values()])
        device = options.get("device")
        if not (any(map(_is_on_device, inputs)) if device is None else _names_device(device)):
            return function(*arguments, **options)
        if name == "numpy":
            raise TypeError("a tensor of the played device must be copied to the host first")
        options = options if device is None else {**options, "device": "cpu"}
        return _run_kernel(function, name, arguments, options, inputs)


def _storage_device(storage, host_device=torch.UntypedStorage.device.__get__):
    # PyTorch's own code, which runs with the mode taken off, must see where the bytes really are.
    is_seen = hasattr(storage, "is_played") and torch._C._is_torch_function_mode_enabled()
    return CUDA if is_seen else host_device(storage)


def _clone_storage(storage):
    clone = torch.UntypedStorage(storage.nbytes()).copy_(storage)
    vars(clone).update(vars(storage))
    return clone


def _install():
    # The audit looks for the driver among the libraries that PyTorch has loaded.
    ctypes.CDLL("libcuda.so.1").played_take_host_functions(_launch_host_function)
    vars(torch.cuda).update(
        is_available=lambda: True,
        is_initialized=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        mem_get_info=lambda device=None: (MEMORY_BYTES, MEMORY_BYTES),
        synchronize=synchronize,
        empty_cache=lambda: None,
        _sleep=lambda cycles: _launch(lambda: None, extra_seconds=cycles / CYCLES_PER_SECOND),
        manual_seed=manual_seed,
        manual_seed_all=manual_seed,
        get_rng_state=lambda device=None: _generator.get_state(),
        set_rng_state=lambda state, device=None: _generator.set_state(state),
        Event=Event,
        Stream=Stream,
        current_stream=lambda device=None: Stream(),
        stream=contextlib.nullcontext,
        CUDAGraph=Graph,
        graph=capture,
    )
    torch.cuda.nvtx.range = contextlib.nullcontext
    torch.Generator = Generator
    torch.UntypedStorage.device = property(_storage_device)
    torch.UntypedStorage.clone = _clone_storage
    _Device().__enter__()


_install()
