"""Each workload as a call of upsweep, and as a peer's users write it today."""

from collections.abc import Callable
from typing import Any

import upsweep
from upsweep.bench.libraries import Function, Library, along
from upsweep.bench.workload import DISCOUNT, Workload, is_inexact


def dtype_argument(library: Library, workload: Workload) -> Any:
    """Users name the result's dtype only where the default would be another."""
    if workload.result == workload.dtype and is_inexact(workload.dtype):
        return None
    return library.dtype(workload.result)


def addition(add: Callable[..., Any], workload: Workload) -> Function:
    """Takes its views inside the call, since JAX has them nowhere else."""
    shape = workload.shape
    if workload.has("shifted"):
        return lambda x, other, offsets, out: add(x, other[1:].reshape(shape), out=out)
    if workload.has("transposed"):
        return lambda x, other, offsets, out: add(x, other.T, out=out)
    return lambda x, other, offsets, out: add(x, other, out=out)


def with_upsweep(library: Library, workload: Workload) -> Function:
    if workload.op == "add":
        return addition(upsweep.add, workload)
    axis, dtype = workload.axis, dtype_argument(library, workload)
    call = getattr(upsweep, workload.op)
    if workload.op != "linear_scan" and not workload.option:
        # As few steps as the peers' plain calls take, for the sake of the small ones.
        return lambda x, other, offsets, out: call(x, axis, dtype=dtype, out=out)
    flags = dict.fromkeys(filter(workload.has, ("exclusive", "reverse", "include_initial")), True)

    def function(x: Any, other: Any, offsets: Any, out: Any) -> Any:
        inputs = (DISCOUNT if other is None else other, x) if workload.op == "linear_scan" else (x,)
        return call(*inputs, axis, dtype=dtype, out=out, offsets=offsets, **flags)

    return function


def with_peer(library: Library, workload: Workload) -> Function:
    axis, dtype = workload.axis, dtype_argument(library, workload)
    if workload.op == "add":
        return addition(library.xp.add, workload)
    if workload.op == "cumsum":
        return cumsum_from(library.cumsum(axis, len(workload.shape), dtype), library, workload)
    if workload.op == "linear_scan":
        return linear_scan_from(library.recurrence, library, workload)
    total, moveaxis = library.xp.sum, library.xp.moveaxis
    if not workload.segments:
        return lambda x, other, offsets, out: total(x, axis, dtype=dtype, out=out)

    def segment_sum(x: Any, other: Any, offsets: Any, out: Any) -> Any:
        x = moveaxis(widened(library, workload, x), axis, 0)
        return moveaxis(library.segment_sum(x, offsets), 0, axis)

    return segment_sum


def widened(library: Library, workload: Workload, x: Any) -> Any:
    return x if workload.dtype == workload.result else library.astype(x, workload.result)


def with_leading_zero(library: Library, totals: Any, axis: int) -> Any:
    zero = library.xp.zeros_like(totals[along(axis, slice(1))])
    return library.xp.concatenate([zero, totals], axis)


def cumsum_from(inclusive: Function, library: Library, workload: Workload) -> Function:
    """Builds cumsum's options on a plain inclusive scan."""
    if not workload.option:
        return inclusive
    axis, length, segmented = workload.axis, workload.length, workload.segments > 0
    exclusive, include_initial = workload.has("exclusive"), workload.has("include_initial")

    def function(x: Any, other: Any, offsets: Any, out: Any) -> Any:
        if include_initial:
            return with_leading_zero(library, inclusive(x, None, None, None), axis)
        totals = inclusive(x, None, None, out)
        if segmented:
            starts = offsets[:-1]
            before = totals[along(axis, starts)] - x[along(axis, starts)]
            totals = subtract(totals, library.repeat(before, offsets, axis, length), out)
        return subtract(totals, x, out) if exclusive else totals

    def subtract(totals: Any, amount: Any, out: Any) -> Any:
        return library.xp.subtract(totals, amount, out=out)

    return directed(function, library, workload)


def linear_scan_from(
    recurrence: Callable[[Any, Any, int], Any], library: Library, workload: Workload
) -> Function:
    """Builds linear_scan's options on a plain forward recurrence."""
    xp, axis, length = library.xp, workload.axis, workload.length
    column = (length,) + (1,) * (len(workload.shape) - axis - 1)

    def function(x: Any, a: Any, offsets: Any, out: Any) -> Any:
        b = widened(library, workload, x)
        if a is None:
            a = xp.broadcast_to(xp.full_like(b[(slice(1),) * b.ndim], DISCOUNT), b.shape)
        if offsets is not None:
            starts = library.repeat(offsets[:-1], offsets, 0, length)
            a = a * (library.arange(length) != starts).reshape(column)
        return recurrence(widened(library, workload, a), b, axis)

    return directed(function, library, workload)


def directed(forward: Function, library: Library, workload: Workload) -> Function:
    """Without a `reverse` option, users flip the inputs and then the result."""
    if not workload.has("reverse"):
        return forward
    flip, axes, length = library.xp.flip, (workload.axis,), workload.length

    def function(x: Any, other: Any, offsets: Any, out: Any) -> Any:
        if other is not None:
            other = flip(other, axes)
        if offsets is not None:
            offsets = length - flip(offsets, (0,))
        return flip(forward(flip(x, axes), other, offsets, out), axes)

    return function
