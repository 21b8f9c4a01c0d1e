"""How a call is spread over the shards of an axis, for torch.distributed and Dask alike.

Each shard is totalled in its accumulator, the totals alone are exchanged and folded in order, and
each shard is scanned from the fold of those before it.
"""

import functools
import sys
from typing import Any

from upsweep import _core
from upsweep._call import Call, is_scalar
from upsweep._dispatch import dispatch
from upsweep._functions import cumsum, linear_scan, linear_total, sum

# A product beyond 2^2200 or below its inverse takes any finite state to infinity or to zero.
_EXPONENT_LIMIT = 2200


def _name_of(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def _library_of(result: Any) -> Any:
    return sys.modules[type(result).__module__.partition(".")[0]]


def _accumulator(result: str) -> str:
    if "complex" in result:
        return "complex128"
    return "float64" if "float" in result else "int64"


@functools.cache
def _holds(result: str, source: str) -> bool:
    code = _core.DTYPE_NAMES.index
    try:
        _core.rehearse(Call("sum", (code(source), 0), out=code(result)))
    except TypeError:
        return False
    return True


def converted(array: Any, dtype: Any) -> Any:
    """The array in another dtype, rounded as every call rounds. A sum over no axes does that."""
    return sum(array, (), dtype=dtype)


def _as_summed(array: Any, dtype: Any) -> Any:
    """A narrowing `dtype` applies before the sum, so it must apply before the total too."""
    if is_scalar(array) or _holds(_name_of(dtype), _name_of(array.dtype)):
        return array
    return converted(array, dtype)


def refuse_offsets(call: Call, remedy: str) -> None:
    if call.offsets is not None:
        raise ValueError(f"offsets is given, but segments cannot span shards: {remedy}")


def total(call: Call) -> Any:
    """What a shard contributes to those after it. The call names its result's dtype."""
    x = _as_summed(call.x, call.dtype)
    if call.operation == "linear_scan":
        return linear_total(_as_summed(call.a, call.dtype), x, call.axis, reverse=call.reverse)
    accumulator = _accumulator(_name_of(call.dtype))
    dtype = getattr(sys.modules["torch"], accumulator) if hasattr(x, "is_cuda") else accumulator
    result = sum(x, call.axis, dtype=dtype, keepdims=call.keepdims)
    if 0 in x.shape and not call.exclusive:
        # The value that changes nothing is -0. But an exclusive scan may show it as an empty sum.
        _library_of(result).negative(result, out=result)
    return result


def carry(call: Call, totals: Any, initial: Any) -> Any:
    """The state after the shards whose totals are stacked in `totals`, in the scan's order."""
    if call.operation == "linear_scan":
        return linear_scan(*_steps(totals), 0, initial=initial)[-1, ...]
    if initial is not None and _name_of(call.dtype) == "bool":
        initial = initial != 0  # The totals are counts, which a negative start would cancel.
    return cumsum(totals, 0, initial=initial)[-1, ...]


def _steps(maps: Any) -> tuple[Any, Any]:
    """Writes each shard's map as three steps of a recurrence, whose factors all fit in float64."""
    library = _library_of(maps)
    mantissa, exponent = library.frexp(maps[..., 0])
    exponent = (maps[..., 1] + exponent).clip(-_EXPONENT_LIMIT, _EXPONENT_LIMIT)
    third = library.trunc(exponent / 3)
    power, nothing = library.exp2(third), library.full_like(third, -0.0)
    a = library.stack([mantissa * library.exp2(exponent - 2 * third), power, power], 1)
    b = library.stack([nothing, nothing, maps[..., 2]], 1)
    shape = (3 * len(maps), *maps.shape[1:-1])
    return a.reshape(shape), b.reshape(shape)


def scan(call: Call, start: Any, *, first: bool) -> Any:
    """One shard's part of the result. Only the first holds the starting value."""
    return dispatch(call._replace(initial=start, include_initial=call.include_initial and first))
