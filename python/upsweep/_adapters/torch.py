"""torch tensors: what the extension needs to know of them, and the way in for all the others."""

import functools
import sys
from collections.abc import Collection
from typing import Any

import torch

from upsweep import _core
from upsweep._call import Call, check_out, is_scalar, type_name
from upsweep._dtypes import DTypes
from upsweep._tracing import rehearsed_dtype

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"upsweep needs torch 2.10 or later, and this is {torch.__version__}")

DTYPES = DTypes()
for _name in _core.DTYPE_NAMES:
    DTYPES.add(_name, getattr(torch, _name))

# What python/bindings/torch.cpp calls. These are torch's C functions, since a call on a small
# tensor has no time for the Python that wraps them.
EXCHANGE_API = torch.Tensor.__dlpack_c_exchange_api__
ARRAY_TYPE = torch.Tensor
PARAMETER_TYPE = torch.nn.Parameter
WATCHERS = (
    torch._C._len_torch_dispatch_stack,
    torch._C._are_functorch_transforms_active,
    torch._C._is_tracing,
)
forward_ad = torch.autograd.forward_ad
has_function_mode = torch._C._is_torch_function_mode_enabled
is_exporting = torch._ops._len_torch_dispatch_stack_pre_dispatch
is_grad_enabled = torch.is_grad_enabled
is_autocasting = functools.partial(torch.is_autocast_enabled, "cuda")
empty_on_cpu = torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]
empty_on_gpu = torch._C._dynamo.guards._empty_strided_cuda  # type: ignore[attr-defined]
increment_version = torch._C._increment_version
# The pair that `with torch.cuda.device` uses. The second creates no context on an unused GPU.
exchange_device = torch.cuda._exchange_device
restore_device = torch.cuda._maybe_exchange_device


def promote(a: Any, b: Any, out: Any) -> tuple[int, Any, Any]:
    """torch's rule for a + b."""
    try:
        dtype = torch.result_type(a, b)
    except RuntimeError:
        first, second = (value if is_scalar(value) else value.dtype for value in (a, b))
        raise TypeError(
            f"a is {first} and b is {second}: torch has no dtype for their sum"
        ) from None
    return DTYPES.code_of("the sum", dtype), a, b


LIBRARY = _core.add_torch(sys.modules[__name__])

#: What torch.export makes of numbers that depend on a dynamic size.
_SYMBOL_DTYPES = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64}


def _as_tensor(name: str, value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        from upsweep._adapters.numpy import as_array

        array = as_array(name, value)
        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.view("int16").copy()).view(torch.bfloat16)
        return torch.from_numpy(array.copy())
    if value.layout != torch.strided or value.is_nested or value.is_quantized:
        kind = "nested" if value.is_nested else "quantized" if value.is_quantized else value.layout
        raise TypeError(f"{name} is a {kind} tensor: it must be a dense, strided one")
    if isinstance(value, torch.masked.MaskedTensor):
        raise TypeError(f"{name} is a {type_name(value)}: pass {name}.to_tensor(0) instead")
    if value.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{name} is on {value.device}: it must be on the CPU or a CUDA device")
    DTYPES.code_of(name, value.dtype)
    return value


def _python_number(value: Any) -> Any:
    """torch takes a NumPy scalar as it takes Python's."""
    numpy = sys.modules.get("numpy")
    is_numpy = numpy is not None and (
        isinstance(value, numpy.generic) or (type(value) is numpy.ndarray and value.ndim == 0)
    )
    return value.item() if is_numpy else value


def converted(call: Call) -> Call:
    """The call with a dense tensor for each array, and only dtypes that upsweep takes."""
    call = call._replace(x=_python_number(call.x), a=_python_number(call.a)).with_arrays(_as_tensor)
    if call.dtype is not None:
        DTYPES.code_of("dtype", call.dtype)
    if call.out is not None:
        check_out(call.out, torch.Tensor, "a torch tensor")
        _as_tensor("out", call.out)
    return call


def run_with_traced_scalars(call: Call, members: Collection[str]) -> Any:
    """Runs a call whose named members are numbers that a graph holds as tensors on the CPU."""
    device = (call.x if isinstance(call.x, torch.Tensor) and "x" not in members else call.a).device
    call = converted(call.with_members({name: getattr(call, name).to(device) for name in members}))
    if call.operation != "linear_scan" or "a" not in members:
        return run(call)
    # Unlike a tensor, a number enters in float64 and does not widen the result.
    dtype = rehearsed_dtype(call._replace(a=0.0), DTYPES)
    states = run(call._replace(x=call.x.to(dtype), a=call.a.double(), dtype=None, out=None))
    return run(Call("sum", states, axis=(), dtype=dtype, out=call.out))


def run(call: Call) -> Any:
    symbols = {
        member: torch.scalar_tensor(value, dtype=_SYMBOL_DTYPES[type(value)], device="cpu")
        for member, value in call.arrays().items()
        if type(value) in _SYMBOL_DTYPES
    }
    if symbols:
        return run_with_traced_scalars(call.with_members(symbols), symbols)
    call = converted(call)
    result = _core.run_if_plain(call)
    if result is not None:
        return result
    from upsweep import torch_ops

    return torch_ops.run(call)
