"""Calls on arrays that may have no data and symbolic sizes: the part that torch and JAX share.

A checked call is in the form that their registered operations take: it has an explicit dtype
and no `out`, `x` is an array, and axes are non-negative (an int for a scan, else a tuple).
"""

from collections.abc import Callable
from typing import Any, Protocol

from upsweep import _core
from upsweep._call import Call, is_scalar, resolved_axes
from upsweep._dtypes import DTypes

Shape = tuple[Any, ...]


class Framework(Protocol):
    """What the shared rules need of a framework, beside the functions that NumPy has too."""

    #: torch or jax.numpy.
    functions: Any

    def apply(self, call: Call) -> Any:
        """Runs a checked call through the registered operation."""

    def cast(self, array: Any, dtype: Any) -> Any:
        """Converts an array, keeping only its real part for a real dtype."""

    def broadcast(self, array: Any, shape: Shape) -> Any:
        """The array repeated to fill a shape."""

    def full(self, shape: Shape, value: Any, like: Any) -> Any:
        """A constant with the dtype and the device of `like`, which need not fill memory."""

    def put(self, array: Any, axis: int, positions: Any, values: Any) -> Any:
        """A copy of the array with `values` at these positions along an axis."""

    def map(self, function: Callable[[Any], Any], count: Any) -> Any:
        """The stack of function(0) to function(count - 1)."""


def shape_of(value: Any) -> Shape:
    return () if value is None or is_scalar(value) else tuple(value.shape)


def is_one(size: Any) -> bool:
    """Whether a size is known to be one. torch's symbols never are, and may refuse to compare."""
    return not hasattr(size, "node") and bool(size == 1)


def with_size(shape: Shape, axis: int, size: Any) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def input_shape(call: Call) -> Shape:
    """What the operands broadcast to."""
    a, b = shape_of(call.a), shape_of(call.x)
    rank = max(len(a), len(b))
    shape = []
    for first, second in zip(padded(a, rank), padded(b, rank), strict=True):
        if is_one(first) or is_one(second):
            shape.append(second if is_one(first) else first)
        elif first == second:
            shape.append(first)
        else:
            raise ValueError(f"a has shape {a} and b has shape {b}: they must broadcast together")
    return tuple(shape)


def initial_shape(call: Call) -> Shape:
    """What a checked scan's `initial` broadcasts to."""
    shape = input_shape(call)
    if call.offsets is not None:
        return with_size(shape, call.axis, call.offsets.shape[0] - 1)
    return shape[: call.axis] + shape[call.axis + 1 :]


def result_shape(call: Call) -> Shape:
    """The shape of a checked call's result. The extension's own rule cannot take symbols."""
    shape = input_shape(call)
    if call.include_initial:
        return with_size(shape, call.axis, shape[call.axis] + 1)
    if call.operation != "sum":
        return shape
    if call.offsets is not None:
        return with_size(shape, call.axis[0], call.offsets.shape[0] - 1)
    if call.keepdims:
        return tuple(1 if d in call.axis else size for d, size in enumerate(shape))
    return tuple(size for d, size in enumerate(shape) if d not in call.axis)


def rehearsed_dtype(call: Call, dtypes: DTypes) -> Any:
    """Lets the extension check the axes, options and dtypes, and gives the result's dtype."""
    stand_ins: dict[str, Any] = {
        member: (
            dtypes.code_of(call.name_of(member), array.dtype),
            0 if member == "initial" else array.ndim,
        )
        for member, array in call.arrays().items()
    }
    if call.dtype is not None:
        stand_ins["dtype"] = dtypes.code_of("dtype", call.dtype)
    if call.out is not None:
        stand_ins["out"] = dtypes.code_of("out", call.out.dtype)
    return dtypes.objects[_core.rehearse(call._replace(**stand_ins))]


def _checked(call: Call, dtypes: DTypes) -> Call:
    if call.offsets is not None and (call.offsets.ndim != 1 or call.offsets.shape[0] < 1):
        raise ValueError(
            f"offsets has shape {shape_of(call.offsets)}: "
            "it must be a vector of at least one position"
        )
    rank = len(input_shape(call))
    call = call._replace(dtype=rehearsed_dtype(call, dtypes), out=None)
    if call.operation == "add":
        a, x = (call.x, call.a) if is_scalar(call.x) else (call.a, call.x)
        return call._replace(a=a, x=x, axis=())
    if call.operation == "sum":
        return call._replace(axis=resolved_axes(call, rank))

    call = call._replace(axis=(call.axis or 0) % rank)
    own, target = shape_of(call.initial), initial_shape(call)
    sizes = zip(reversed(own), reversed(target), strict=False)
    if len(own) > len(target) or not all(is_one(size) or size == full for size, full in sizes):
        raise ValueError(f"initial has shape {own}: it must broadcast to {target}")
    return call


def run(framework: Framework, call: Call, dtypes: DTypes) -> Any:
    """Checks a call and returns a new result, with the dtype of `out` if there is one.

    Without `out`, all but a recurrence must have been given their library's dtype.
    """
    # A scan treats an array with no dimensions as a vector of one element.
    is_point = call.operation in ("cumsum", "linear_scan") and not input_shape(call)
    checked = _checked(call._replace(x=call.x.reshape(1)) if is_point else call, dtypes)
    shape = () if is_point and not call.include_initial else result_shape(checked)
    if call.out is not None and shape_of(call.out) != shape:
        raise ValueError(f"out has shape {shape_of(call.out)}: it must have the result's, {shape}")
    result = framework.apply(checked)
    return result.reshape(shape) if is_point else result


def run_batch(framework: Framework, call: Call, batch_axes: dict[str, int], count: Any) -> Any:
    """A checked call under vmap, whose named members have a batch axis. The result's is first."""
    arrays = {
        member: framework.functions.moveaxis(getattr(call, member), axis, 0)
        for member, axis in batch_axes.items()
    }
    if "offsets" in arrays:
        # The kernels take one list of segments for all lines.
        return framework.map(
            lambda index: framework.apply(
                call._replace(**{member: array[index] for member, array in arrays.items()})
            ),
            count,
        )

    shapes = {member: shape_of(getattr(call, member)) for member in ("x", "a")}
    shapes |= {member: shape_of(array)[1:] for member, array in arrays.items()}
    rank = max(len(shapes["x"]), len(shapes["a"]))
    for member, array in arrays.items():
        own_rank = rank - 1 if member == "initial" and call.offsets is None else rank
        arrays[member] = array.reshape((count, *padded(shapes[member], own_rank)))
    if arrays.keys() == {"initial"}:
        arrays["x"] = framework.broadcast(call.x, (count, *padded(shapes["x"], rank)))
    axis = tuple(axis + 1 for axis in call.axis) if isinstance(call.axis, tuple) else call.axis + 1
    return framework.apply(call._replace(axis=axis, **arrays))
