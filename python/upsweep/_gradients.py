"""Derivatives of checked calls, for torch and JAX alike.

They are made of upsweep's own operations and of plain indexing, so they can be differentiated
again. Segments are kept apart by selecting, never by multiplying with zero, so no NaN crosses.
"""

from collections.abc import Collection
from typing import Any

from upsweep._call import Call
from upsweep._tracing import (
    Framework,
    initial_shape,
    input_shape,
    is_one,
    padded,
    shape_of,
    with_size,
)


def tangent(framework: Framework, call: Call, result: Any, tangents: dict[str, Any]) -> Any:
    """The result's tangent, from those of the members that have one."""

    def zeros() -> Any:
        return framework.full(input_shape(call), 0, result)

    x = tangents.get("x")
    if call.operation == "linear_scan" and "a" in tangents:
        drive = framework.cast(tangents["a"], call.dtype) * states_before(framework, call, result)
        x = drive if x is None else framework.apply(Call("add", drive, x, (), call.dtype))
    linear = call._replace(x=zeros() if x is None else x, initial=tangents.get("initial"))
    if call.operation == "add":
        linear = linear._replace(a=tangents["a"] if "a" in tangents else zeros())
    return framework.apply(linear)


def cotangents(
    framework: Framework, call: Call, result: Any, gradient: Any, wanted: Collection[str]
) -> dict[str, Any]:
    """The gradients of the wanted members, from the result's.

    Of the call's arrays this reads only `offsets`, a recurrence's `a`, and for the gradient of that
    `a` its `initial` and its `result`. The others need just a shape and a dtype.
    """
    if call.operation == "sum":
        return {"x": _spread(framework, call, framework.cast(gradient, call.x.dtype))}
    if call.operation == "add":
        whole = dict.fromkeys(wanted, gradient)
    elif call.operation == "cumsum":
        whole = _through_cumsum(framework, call, gradient, wanted)
    else:
        whole = _through_recurrence(framework, call, result, gradient, wanted)
    return {name: reduced(framework, whole[name], getattr(call, name)) for name in wanted}


def _along(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, index)


def _wider(framework: Framework, first: Any, second: Any) -> Any:
    return framework.functions.promote_types(first.dtype, second.dtype)


def reduced(framework: Framework, gradient: Any, operand: Any) -> Any:
    """Sums a gradient over the dimensions that its operand was broadcast along."""
    shape = shape_of(operand)
    sizes = zip(padded(shape, gradient.ndim), gradient.shape, strict=True)
    axes = tuple(axis for axis, (own, full) in enumerate(sizes) if is_one(own) and not is_one(full))
    if axes:
        dtype = _wider(framework, gradient, operand)
        gradient = framework.apply(Call("sum", gradient, axis=axes, dtype=dtype))
    return framework.cast(gradient.reshape(shape), operand.dtype)


def _spread(framework: Framework, call: Call, totals: Any) -> Any:
    """Gives each element of a sum's input the value of the total that it went to."""
    shape = shape_of(call.x)
    if call.offsets is None:
        kept = tuple(1 if axis in call.axis else size for axis, size in enumerate(shape))
        return framework.broadcast(totals.reshape(kept), shape)
    zeros = framework.full(shape, 0, totals)
    return framework.apply(
        Call("cumsum", zeros, None, call.axis[0], totals.dtype, None, totals, call.offsets)
    )


def _through_cumsum(
    framework: Framework, call: Call, gradient: Any, wanted: Collection[str]
) -> dict[str, Any]:
    whole = {}
    if "x" in wanted:
        steps = gradient
        if call.include_initial:
            steps = gradient[_along(call.axis, slice(None, -1) if call.reverse else slice(1, None))]
        whole["x"] = framework.apply(
            call._replace(
                x=steps,
                dtype=_wider(framework, gradient, call.x),
                initial=None,
                reverse=not call.reverse,
                include_initial=False,
            )
        )
    if "initial" in wanted:
        dtype = _wider(framework, gradient, call.initial)
        whole["initial"] = framework.apply(
            Call("sum", gradient, axis=(call.axis,), dtype=dtype, offsets=call.offsets)
        )
    return whole


def _through_recurrence(
    framework: Framework, call: Call, result: Any, gradient: Any, wanted: Collection[str]
) -> dict[str, Any]:
    """The gradient of b[t] is g[t] + a[t + 1] times that of b[t + 1]: one scan the other way."""
    backward = call._replace(x=gradient, initial=None, reverse=not call.reverse)
    if not is_one(padded(shape_of(call.a), gradient.ndim)[call.axis]):
        a = call.a.reshape(padded(shape_of(call.a), gradient.ndim))
        backward = backward._replace(a=_delayed(framework, backward, a, None))
    adjoint = framework.apply(backward)
    whole = {"x": adjoint}
    if "a" in wanted:
        whole["a"] = adjoint * states_before(framework, call, result)
    if "initial" in wanted:
        whole["initial"] = of_initial(framework, call, adjoint)
    return whole


def of_initial(framework: Framework, call: Call, adjoint: Any) -> Any:
    """The gradient of a recurrence's `initial` for each line or segment, from that of `b`."""
    first = _first_steps(framework, call, adjoint)
    first = framework.cast(first, _wider(framework, first, call.initial))
    return first * _first_factors(framework, call, first)


def states_before(framework: Framework, call: Call, result: Any) -> Any:
    """The state that each step of a recurrence began with."""
    initial = call.initial
    if hasattr(initial, "shape"):
        initial = framework.cast(initial, result.dtype)
        initial = framework.broadcast(initial, initial_shape(call))
        if call.offsets is None:
            initial = initial.reshape(with_size(shape_of(result), call.axis, 1))
    return _delayed(framework, call, result, initial)


def _delayed(framework: Framework, call: Call, array: Any, fill: Any) -> Any:
    """The array one step later in the scan's direction, with `fill` at each segment's start.

    `fill` is None for zero, a scalar, or an array with one step for each segment.
    """
    axis, offsets = call.axis, call.offsets
    shape = shape_of(array)
    if not hasattr(fill, "shape"):
        count = 1 if offsets is None else offsets.shape[0] - 1
        fill = framework.full(with_size(shape, axis, count), 0 if fill is None else fill, array)
    edge = fill if offsets is None else framework.full(with_size(shape, axis, 1), 0, array)
    longer = framework.functions.concatenate((array, edge) if call.reverse else (edge, array), axis)
    if offsets is not None:
        # Empty segments write to the step that is about to be cut off.
        starts, spare = (offsets[1:], 0) if call.reverse else (offsets[:-1], offsets[-1])
        positions = framework.functions.where(offsets[1:] > offsets[:-1], starts, spare)
        longer = framework.put(longer, axis, positions, fill)
    return longer[_along(axis, slice(1, None) if call.reverse else slice(None, -1))]


def _first_steps(framework: Framework, call: Call, array: Any) -> Any:
    """The array where each line or segment starts, shaped like `initial`. Zero for empty ones."""
    axis, offsets = call.axis, call.offsets
    if array.shape[axis] == 0:
        return framework.full(initial_shape(call), 0, array)
    if offsets is None:
        return array[_along(axis, -1 if call.reverse else 0)]
    where = framework.functions.where
    filled = offsets[1:] > offsets[:-1]
    positions = where(filled, offsets[1:] - 1 if call.reverse else offsets[:-1], 0)
    filled = filled.reshape(with_size((1,) * array.ndim, axis, filled.shape[0]))
    return where(filled, array[_along(axis, positions)], 0)


def _first_factors(framework: Framework, call: Call, like: Any) -> Any:
    """The `a` that each `initial` is multiplied by."""
    if not hasattr(call.a, "shape"):
        return call.a
    a = framework.broadcast(call.a, input_shape(call))
    return framework.cast(_first_steps(framework, call, a), like.dtype)
