"""Takes a call to the extension if its arrays are plain, and to their library's adapter if not."""

import importlib
from sys import modules
from typing import Any

from upsweep._call import Call, normalized
from upsweep._core import run_if_plain

#: Each library's array type and its module in upsweep._adapters, which has `run(call)`. The first
#: that owns an operand gets the call, and NumPy gets the rest. None is imported to find out.
_ADAPTERS = (
    ("dask.array", "Array", "dask"),
    ("torch", "Tensor", "torch"),
    ("jax", "Array", "jax"),
    ("cupy", "ndarray", "cupy"),
)

#: Only for a shortcut. It is not filled in later, because compiled code guards on its value.
_NUMPY_ARRAY = getattr(modules.get("numpy"), "ndarray", None)


def dispatch(members: tuple[Any, ...]) -> Any:
    """Runs a call, given as a plain tuple because a Call takes as long to make as a small scan."""
    # Asking torch whether it is compiling would take a tenth of a small NumPy scan.
    if type(members[1]) is _NUMPY_ARRAY and members[2] is None:
        result = run_if_plain(members)
        if result is not None:
            return result
    torch = modules.get("torch")
    if torch is not None and torch.compiler.is_dynamo_compiling():
        from upsweep._adapters import dynamo

        return dynamo.run(members)
    result = run_if_plain(members)
    return adapt(members) if result is None else result


def adapt(members: tuple[Any, ...]) -> Any:
    """Runs a call through its adapter."""
    call = normalized(Call(*members))
    name = f"upsweep._adapters.{_adapter_for(call)}"
    return importlib.import_module(name).run(call)


def _adapter_for(call: Call) -> str:
    for library, array_type, adapter in _ADAPTERS:
        kind = getattr(modules.get(library), array_type, None)
        if kind is not None and (isinstance(call.x, kind) or isinstance(call.a, kind)):
            return adapter
    # What JAX is tracing has no value for NumPy to read.
    tracer = getattr(modules.get("jax.core"), "Tracer", ())
    is_traced = isinstance(call.initial, tracer) or isinstance(call.offsets, tracer)
    return "jax" if is_traced else "numpy"
