"""The public functions. Each packs its arguments in the order of `Call`."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

from upsweep._dispatch import dispatch

Axis = SupportsIndex | None
Axes = SupportsIndex | Sequence[SupportsIndex] | None


def _either(name: str, value: Any, alias: str, other: Any) -> Any:
    if value is not None and value is not False:
        raise TypeError(f"{name} is {value!r} and {alias} is {other!r}: give only one of them")
    return other


def cumsum(
    x: Any,
    /,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    initial: Any = None,
    offsets: Any = None,
    dim: Axis = None,
) -> Any:
    """Running sums of `x` along an axis.

    Args:
        x: A NumPy, torch, CuPy, JAX or Dask array, or anything that NumPy makes an array of.
        axis: Needed above one dimension. Negative counts from the end.
        dtype: The result's dtype, which `x` is converted to first. By default `out`'s, or what
            the array's own library gives.
        out: Where to write the result. It may be `x` itself.
        exclusive: Position i holds the sum of what comes before it.
        reverse: Run from the end. Positions stay where they are.
        include_initial: Grow the axis by one, to hold the starting value as well.
        initial: The starting value: a scalar, or an array that broadcasts to the result without
            its axis. With `offsets`, the axis has one entry for each segment.
        offsets: S + 1 non-decreasing int32 or int64 positions from 0 to the axis length, on the
            device of `x`. The scan restarts at each.
        dim: torch's name for `axis`.

    >>> import upsweep
    >>> upsweep.cumsum([3, 1, 4], include_initial=True)
    array([0, 3, 4, 8])
    >>> upsweep.cumsum([1, 2, 3, 4, 5], offsets=[0, 3, 5])
    array([1, 3, 6, 4, 9])
    """
    if dim is not None:
        axis = _either("axis", axis, "dim", dim)
    return dispatch(
        ("cumsum", x, None, axis, dtype, out, initial, offsets,
         exclusive, reverse, include_initial, False)
    )  # fmt: skip


def sum(
    x: Any,
    /,
    axis: Axes = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    offsets: Any = None,
    dim: Axes = None,
    keepdim: bool | None = None,
) -> Any:
    """Sums of `x` over some of its axes.

    Args:
        x: A NumPy, torch, CuPy, JAX or Dask array, or anything that NumPy makes an array of.
        axis: One axis or several. None means all, and gives an array with no dimensions.
        dtype: The result's dtype, which `x` is converted to first. By default `out`'s, or what
            the array's own library gives.
        out: Where to write the result.
        keepdims: Keep the summed axes, with length one.
        offsets: S + 1 positions, as in `cumsum`. The one axis summed then holds S totals.
        dim: torch's name for `axis`.
        keepdim: torch's name for `keepdims`.

    >>> import upsweep
    >>> upsweep.sum([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    >>> upsweep.sum([1, 2, 3, 4, 5], offsets=[0, 3, 3, 5])
    array([6, 0, 9])
    """
    if dim is not None:
        axis = _either("axis", axis, "dim", dim)
    if keepdim is not None:
        keepdims = _either("keepdims", keepdims, "keepdim", keepdim)
    return dispatch(
        ("sum", x, None, axis, dtype, out, None, offsets, False, False, False, keepdims)
    )


def add(a: Any, b: Any, /, *, out: Any = None) -> Any:
    """a + b, broadcast and promoted as the arrays' own library would.

    Args:
        a: An array or a Python scalar.
        b: An array of the same library, or a Python scalar.
        out: Where to write the result. It may be `a` or `b` itself.

    >>> import upsweep
    >>> upsweep.add([[1.0], [2.0]], [10, 20])
    array([[11., 21.],
           [12., 22.]])
    """
    return dispatch(("add", b, a, None, None, out, None, None, False, False, False, False))


def linear_scan(
    a: Any,
    b: Any,
    /,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    reverse: bool = False,
    initial: Any = None,
    offsets: Any = None,
    dim: Axis = None,
) -> Any:
    """h[t] = a[t] * h[t - 1] + b[t] along an axis, computed in float64.

    Args:
        a: A scalar, or an array that broadcasts against `b`.
        b: An array of float16, bfloat16, float32 or float64.
        axis: Needed above one dimension. Negative counts from the end.
        dtype: The result's dtype, which the arrays are converted to first. By default `out`'s,
            or the narrowest float that holds both.
        out: Where to write the result. It may be `a` or `b` itself.
        reverse: Run from the end: h[t] = a[t] * h[t + 1] + b[t].
        initial: The state before the first step, as in `cumsum`. By default zero.
        offsets: Positions at which the recurrence restarts, as in `cumsum`.
        dim: torch's name for `axis`.

    >>> import upsweep
    >>> upsweep.linear_scan(0.5, [1.0, 2.0, 3.0, 4.0])
    array([1.   , 2.5  , 4.25 , 6.125])
    """
    if dim is not None:
        axis = _either("axis", axis, "dim", dim)
    return dispatch(
        ("linear_scan", b, a, axis, dtype, out, initial, offsets, False, reverse, False, False)
    )


def linear_total(a: Any, b: Any, /, axis: Axis = None, *, reverse: bool = False) -> Any:
    """What a whole `linear_scan` does to its starting value, for joining shards.

    The float64 result has the scan's shape without the axis, then (mantissa, exponent, offset):
    h becomes ldexp(mantissa * h, exponent) + offset. It has no gradient.

    >>> linear_total(0.5, [1.0, 2.0])
    array([0.25, 0.  , 2.5 ])
    """
    return dispatch(
        ("linear_total", b, a, axis, None, None, None, None, False, reverse, False, False)
    )
