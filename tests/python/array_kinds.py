"""Each library on each device behind one interface, so that a test is written once for all."""

import contextlib

import ml_dtypes
import numpy as np
import pytest

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = [np.dtype("float32"), np.dtype("float64"), np.dtype("float16"), BFLOAT16]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [*FLOATS, *INTEGERS, np.dtype(bool), np.dtype("complex64"), np.dtype("complex128")]


def _memory_of(array):
    """The bytes that a non-empty array spans, and how far into them its first element is."""
    low, high = np.lib.array_utils.byte_bounds(array)
    lowest = array[(*(slice(None, None, -1 if s < 0 else 1) for s in array.strides), ...)]
    span = np.lib.stride_tricks.as_strided(
        lowest.view(f"V{array.itemsize}"), ((high - low) // array.itemsize,), (array.itemsize,)
    )
    return span.view(np.uint8).copy(), array.ctypes.data - low


class Kind:
    """`put` makes the library's array from NumPy's, with the same strides if it has them."""

    on_gpu = False

    def settings(self):
        return contextlib.nullcontext()

    def dtype(self, dtype):
        return np.dtype(dtype)

    def call(self, function, *operands, **options):
        """Calls with this kind's arrays and dtypes in place of NumPy's, and gives NumPy's back."""

        def own(value):
            if isinstance(value, np.dtype):
                return self.dtype(value)
            return self.put(value) if isinstance(value, np.ndarray) else value

        return self.get(function(*map(own, operands), **{k: own(v) for k, v in options.items()}))


class NumPy(Kind):
    module = np

    def put(self, array):
        if array.size == 0:
            return array.copy()
        memory, start = _memory_of(array)
        return np.ndarray(array.shape, array.dtype, memory, start, array.strides)

    def get(self, array):
        assert type(array) is np.ndarray
        return array


class Torch(Kind):
    def __init__(self, device):
        self.module = pytest.importorskip("torch")
        self.device = device
        self.on_gpu = device == "cuda"

    def dtype(self, dtype):
        return getattr(self.module, np.dtype(dtype).name)

    def put(self, array):
        dtype = self.dtype(array.dtype)
        if array.size == 0:
            return self.module.empty(array.shape, dtype=dtype, device=self.device)
        if any(stride < 0 for stride in array.strides):
            array = array.copy()
        memory = self.module.from_numpy(_memory_of(array)[0]).to(self.device).view(dtype)
        return memory.as_strided(array.shape, [step // array.itemsize for step in array.strides])

    def get(self, tensor):
        assert tensor.device.type == self.device
        tensor = tensor.detach().cpu()
        if tensor.dtype == self.module.bfloat16:
            return tensor.view(self.module.int16).numpy().view(BFLOAT16)
        return tensor.numpy()


class CuPy(Kind):
    """Moves bytes only: each of CuPy's own kernels takes a second to compile."""

    on_gpu = True

    def __init__(self):
        self.module = pytest.importorskip("cupy")

    def put(self, array):
        if array.size == 0:
            return self.module.empty(array.shape, array.dtype)
        memory, start = _memory_of(array)
        pointer = self.module.asarray(memory).data + start
        return self.module.ndarray(array.shape, array.dtype, pointer, array.strides)

    def get(self, array):
        assert type(array) is self.module.ndarray
        return array.get()


class Jax(Kind):
    def __init__(self, platform):
        self.jax = pytest.importorskip("jax")
        self.module = self.jax.numpy
        self.on_gpu = platform == "gpu"
        try:
            self.device = self.jax.devices(platform)[0]
        except RuntimeError:
            pytest.skip("needs JAX's CUDA plugin")

    @contextlib.contextmanager
    def settings(self):
        with self.jax.enable_x64(True), self.jax.default_device(self.device):
            yield

    def put(self, array):
        return self.jax.device_put(array.copy(), self.device)

    def get(self, array):
        assert array.devices() == {self.device}
        return np.asarray(array)


_MAKERS = {
    "numpy": NumPy,
    "torch-cpu": lambda: Torch("cpu"),
    "jax-cpu": lambda: Jax("cpu"),
    "torch-gpu": lambda: Torch("cuda"),
    "cupy-gpu": CuPy,
    "jax-gpu": lambda: Jax("gpu"),
}


def kinds(*names):
    """A fixture that gives each kind whose name starts with one of these."""
    chosen = [name for name in _MAKERS if name.startswith(names)]
    marked = [pytest.param(name, marks=[pytest.mark.gpu] * ("gpu" in name)) for name in chosen]

    @pytest.fixture(params=marked)
    def fixture(request):
        made = _MAKERS[request.param]()
        with made.settings():
            yield made

    return fixture
