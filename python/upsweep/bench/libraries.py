"""The array libraries, behind the few calls in which they differ."""

import contextlib
import dataclasses
import importlib
import importlib.util
import os
from collections.abc import Callable
from typing import Any

from upsweep.bench.workload import DISCOUNT, Operands, Workload, is_inexact

# Takes a workload's operands and then `out`, which may be None.
Function = Callable[[Any, Any, Any, Any], Any]


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return (slice(None),) * axis + (index,)


@dataclasses.dataclass
class Portable:
    """An array on its way to another library. DLPack's takers do not all know bfloat16."""

    array: Any
    is_bfloat16: bool


class Library:
    """What NumPy does. The other libraries override where they differ."""

    module = "numpy"
    devices: tuple[str, ...] = ("cpu",)
    takes_out = True
    differentiates = False
    # Whether a first call on a new shape may include compilation.
    compiles = False
    # Whether GPU work goes on the default stream, where CUDA events can time it.
    uses_default_stream = True

    def __init__(self, device: str) -> None:
        self.device = device
        self.xp: Any = importlib.import_module(self.module)

    @classmethod
    def is_installed(cls) -> bool:
        return importlib.util.find_spec(cls.module.partition(".")[0]) is not None

    def dtype(self, name: str) -> Any:
        if name == "bfloat16":
            return importlib.import_module("ml_dtypes").bfloat16
        return self.xp.dtype(name)

    def export(self, array: Any) -> Portable:
        is_bfloat16 = str(array.dtype).endswith("bfloat16")
        return Portable(array.view(self.dtype("int16")) if is_bfloat16 else array, is_bfloat16)

    def adopt(self, portable: Portable) -> Any:
        array = self.from_dlpack(portable.array)
        return array.view(self.dtype("bfloat16")) if portable.is_bfloat16 else array

    def from_dlpack(self, array: Any) -> Any:
        return self.xp.from_dlpack(array)

    def supports(self, workload: Workload) -> bool:
        return True

    def settings(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def stage(self, function: Function) -> Function:
        return function

    def with_backward(self, function: Function, operands: Operands, gradient: Any) -> Function:
        """`function` followed by its backward pass, giving the result and then the gradients."""
        raise TypeError(f"{self.module} has no gradients")

    def wait(self, result: Any) -> None:
        """Blocks until work outside the default stream has produced `result`."""

    def astype(self, x: Any, dtype: str) -> Any:
        """A contiguous copy."""
        return x.astype(self.dtype(dtype), order="C")

    def arange(self, stop: int) -> Any:
        return self.xp.arange(stop)

    def repeat(self, x: Any, offsets: Any, axis: int, length: int) -> Any:
        """Spreads one value a segment over the segment's positions."""
        return self.xp.repeat(x, self.xp.diff(offsets), axis)

    def cumsum(self, axis: int, rank: int, dtype: Any) -> Function:
        cumsum = self.xp.cumsum
        return lambda x, other, offsets, out: cumsum(x, axis, dtype=dtype, out=out)

    def segment_sum(self, x: Any, offsets: Any) -> Any:
        """Totals along the first axis."""
        totals = self.xp.add.reduceat(x, offsets[:-1], 0, dtype=x.dtype)
        # For an empty segment, reduceat gives the element that it starts at.
        totals[offsets[1:] == offsets[:-1]] = 0
        return totals

    def recurrence(self, a: Any, b: Any, axis: int) -> Any:
        """A loop over time where each step has enough to do, else log-step doubling."""
        xp = self.xp
        a, b = xp.moveaxis(a, axis, 0), xp.moveaxis(b, axis, 0)
        length = len(b)
        if len(b[:1].flatten()) >= 1024:
            states = [b[0]]
            for time in range(1, length):
                states.append(a[time] * states[-1] + b[time])
            return xp.stack(states, axis)
        for step in (1 << power for power in range((length - 1).bit_length())):
            b = xp.concatenate([b[:step], a[step:] * b[:-step] + b[step:]])
            a = xp.concatenate([a[:step], a[step:] * a[:-step]])
        return xp.moveaxis(b, 0, axis)


class SciPy(Library):
    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.signal = importlib.import_module("scipy.signal")

    @classmethod
    def is_installed(cls) -> bool:
        return importlib.util.find_spec("scipy") is not None

    def supports(self, workload: Workload) -> bool:
        plain = workload.has("scalar") and not workload.segments
        return plain and workload.result in ("float32", "float64")

    def recurrence(self, a: Any, b: Any, axis: int) -> Any:
        # Coefficients of another dtype would have lfilter convert the whole signal.
        feedback = self.xp.array([1, -DISCOUNT], b.dtype)
        return self.signal.lfilter(feedback[:1], feedback, b, axis)


class CuPy(Library):
    module = "cupy"
    devices = ("cuda",)
    compiles = True

    def repeat(self, x: Any, offsets: Any, axis: int, length: int) -> Any:
        # cupy.repeat would wait for the GPU to learn the result's size.
        segment = self.xp.searchsorted(offsets[1:], self.xp.arange(length), side="right")
        return self.xp.take(x, segment, axis)

    def cumsum(self, axis: int, rank: int, dtype: Any) -> Function:
        # Only a scan without an axis goes to CUB.
        cumsum, chosen = self.xp.cumsum, axis if rank > 1 else None
        return lambda x, other, offsets, out: cumsum(x, chosen, dtype=dtype, out=out)


def join_steps(earlier: Any, later: Any) -> Any:
    return earlier[0] * later[0], later[0] * earlier[1] + later[1]


class Jax(Library):
    module = "jax.numpy"
    devices = ("cpu", "cuda")
    takes_out = False
    differentiates = True
    compiles = True
    uses_default_stream = False

    def __init__(self, device: str) -> None:
        # By default JAX takes most of the GPU's memory, which the other libraries need too.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        super().__init__(device)
        self.jax: Any = importlib.import_module("jax")

    def settings(self) -> Any:
        return self.jax.enable_x64(True)

    def stage(self, function: Function) -> Any:
        return self.jax.jit(function)

    def with_backward(self, function: Function, operands: Operands, gradient: Any) -> Function:
        def both(x: Any, other: Any, offsets: Any, gradient: Any) -> Any:
            result, pull = self.jax.vjp(lambda x, a: function(x, a, offsets, None), x, other)
            return result, pull(gradient)

        staged = self.jax.jit(both)
        return lambda x, other, offsets, out: staged(x, other, offsets, gradient)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def astype(self, x: Any, dtype: str) -> Any:
        return x.astype(self.dtype(dtype))

    def repeat(self, x: Any, offsets: Any, axis: int, length: int) -> Any:
        return self.xp.repeat(x, self.xp.diff(offsets), axis, total_repeat_length=length)

    def segment_sum(self, x: Any, offsets: Any) -> Any:
        count = len(offsets) - 1
        segment = self.repeat(self.arange(count), offsets, 0, len(x))
        return self.jax.ops.segment_sum(x, segment, count, indices_are_sorted=True)

    def recurrence(self, a: Any, b: Any, axis: int) -> Any:
        return self.jax.lax.associative_scan(join_steps, (a, b), axis=axis)[1]


class Torch(Library):
    module = "torch"
    devices = ("cpu", "cuda")
    differentiates = True

    def dtype(self, name: str) -> Any:
        return getattr(self.xp, name)

    def export(self, array: Any) -> Portable:
        return super().export(array.detach())

    def supports(self, workload: Workload) -> bool:
        return not (workload.op == "sum" and workload.segments) or is_inexact(workload.result)

    def with_backward(self, function: Function, operands: Operands, gradient: Any) -> Function:
        inputs = [array.requires_grad_() for array in operands[:2] if array is not None]

        def both(x: Any, other: Any, offsets: Any, out: Any) -> Any:
            result = function(x, other, offsets, None)
            return result, self.xp.autograd.grad(result, inputs, gradient, allow_unused=True)

        return both

    def astype(self, x: Any, dtype: str) -> Any:
        return x.to(self.dtype(dtype), memory_format=self.xp.contiguous_format, copy=True)

    def arange(self, stop: int) -> Any:
        return self.xp.arange(stop, device=self.device)

    def repeat(self, x: Any, offsets: Any, axis: int, length: int) -> Any:
        return x.repeat_interleave(offsets.diff(), axis, output_size=length)

    def segment_sum(self, x: Any, offsets: Any) -> Any:
        return self.xp.segment_reduce(x, "sum", offsets=offsets, unsafe=True)


class CompiledTorch(Torch):
    takes_out = False
    compiles = True

    def __init__(self, device: str) -> None:
        super().__init__(device)
        scans = importlib.import_module("torch._higher_order_ops.associative_scan")
        self.associative_scan = scans.associative_scan

    def stage(self, function: Function) -> Any:
        # Workloads share their code, and torch falls back to eager after a few recompilations.
        self.xp.compiler.reset()
        return self.xp.compile(function, dynamic=False)

    def recurrence(self, a: Any, b: Any, axis: int) -> Any:
        mode = "pointwise" if self.device == "cuda" else "generic"
        return self.associative_scan(join_steps, (a, b), axis, combine_mode=mode)[1]


LIBRARIES: dict[str, type[Library]] = {
    "torch": Torch,
    "compile": CompiledTorch,
    "cupy": CuPy,
    "jax": Jax,
    "numpy": Library,
    "scipy": SciPy,
}
