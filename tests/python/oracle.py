"""The operations as plain loops in extended precision, and the contract's bound on the error."""

import itertools

import ml_dtypes
import numpy as np

from array_kinds import FLOATS


def is_exact(dtype):
    return dtype not in FLOATS and dtype.kind != "c"


def widened(value, dtype):
    """The value in what the oracle adds results of this dtype in."""
    array = np.asarray(value)
    if is_exact(dtype):
        return array.astype(np.uint64)
    if array.dtype in FLOATS:
        array = array.astype(np.float64)
    return array.astype(np.clongdouble if dtype.kind == "c" else np.longdouble)


def scan(a, b, axis, *, initial=0, offsets=None, exclusive=False, reverse=False):
    """h = a * h + b, on widened arrays. A running sum has an `a` of one."""
    a, b = (np.moveaxis(array, axis, 0) for array in np.broadcast_arrays(np.asarray(a, b.dtype), b))
    if offsets is None:
        offsets, starts = [0, len(b)], np.broadcast_to(initial, b.shape[1:])[None]
    else:
        shape = list(np.moveaxis(b, 0, axis).shape)
        shape[axis] = len(offsets) - 1
        starts = np.moveaxis(np.broadcast_to(initial, shape), axis, 0)
    result = np.empty(b.shape, b.dtype)
    with np.errstate(all="ignore"):
        for start, (begin, end) in zip(starts, itertools.pairwise(offsets), strict=True):
            state = start.astype(b.dtype)
            for step in range(begin, end)[:: -1 if reverse else 1]:
                after = a[step] * state + b[step]
                result[step] = state if exclusive else after
                state = after
    return np.moveaxis(result, 0, axis)


def cumsum(x, axis, *, include_initial=False, **options):
    if include_initial:
        widths = [(0, 0)] * x.ndim
        widths[axis] = (0, 1) if options.get("reverse") else (1, 0)
        x = np.pad(x, widths)
    return scan(1, x, axis, **options)


def sum(x, axis, *, keepdims=False, offsets=None):
    if offsets is None:
        return np.asarray(x.sum(axis, keepdims=keepdims))
    lines = np.moveaxis(x, axis, 0)
    totals = np.zeros((len(offsets) - 1, *lines.shape[1:]), x.dtype)
    for segment, (begin, end) in enumerate(itertools.pairwise(offsets)):
        totals[segment] = lines[begin:end].sum(0)
    return np.moveaxis(totals, 0, axis)


def assert_rounded_once(result, exact, magnitude):
    """The result is `exact`, give or take 2^-40 of `magnitude`, rounded to its dtype."""
    assert result.shape == exact.shape
    if is_exact(result.dtype):
        np.testing.assert_array_equal(result, exact.astype(result.dtype))
        return
    limits = ml_dtypes.finfo(result.dtype)
    slack = np.abs(magnitude) * 2.0**-40
    for part in (np.real, np.imag):
        size = np.maximum(np.abs(part(exact)) + slack, float(limits.smallest_normal))
        half_ulp = np.ldexp(np.longdouble(1), np.frexp(size)[1] - limits.nmant - 2)
        error = np.abs(part(widened(result, result.dtype)) - part(exact))
        assert np.all(error <= slack + half_ulp), f"{result} is not {exact}"


def assert_same_bits(result, expected):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    assert result.tobytes() == expected.tobytes(), f"{result} is not {expected}"
