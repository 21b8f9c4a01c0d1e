"""What the tests of sharded calls share: their options, and an exact oracle."""

import itertools
import math
from fractions import Fraction

import numpy as np

SCAN_OPTIONS = [
    {},
    {"exclusive": True},
    {"reverse": True, "initial": 3},
    {"reverse": True, "exclusive": True},
    {"include_initial": True, "initial": 2},
    {"include_initial": True, "reverse": True},
]

# Recurrences whose products leave float64's range within a shard: a, b and the initial state.
EXTREME_RECURRENCES = [
    ([1e200] * 12, [0.0] * 11 + [1.0], 0.0),
    ([1e200] * 3 + [1e-200] * 3 + [1e200] * 3 + [0.0] * 3, [0.0] * 12, 1e-300),
    ([1e-200] * 12, [1.0] * 12, math.inf),
    ([0.5] * 5 + [math.inf] + [0.5] * 6, [1.0] * 12, 0.0),
    ([0.5] * 4 + [0.0] + [0.5] * 7, [1.0, math.inf] + [1.0] * 10, 0.0),
]


def exact_cumsum(x, axis, exclusive=False, reverse=False, include_initial=False, initial=0):
    """NumPy's scan, for inputs such as small integers on which it makes no error."""
    x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    start = np.broadcast_to(np.asarray(initial, x.dtype), (1, *x.shape[1:]))
    sums = np.concatenate([start, x]).cumsum(0)
    if not include_initial:
        sums = sums[:-1] if exclusive else sums[1:]
    return np.moveaxis(sums[:: -1 if reverse else 1], 0, axis)


def loop(a, b, axis=0, reverse=False, initial=0.0):
    a, b = (np.moveaxis(each, axis, 0) for each in np.broadcast_arrays(a, b))
    states, state = np.empty(b.shape), np.float64(initial)
    with np.errstate(all="ignore"):
        for time in range(len(b))[:: -1 if reverse else 1]:
            states[time] = state = a[time] * state + b[time]
    return np.moveaxis(states, 0, axis)


def rounded_once(x):
    """The exact running sums of a vector, each rounded to float32."""
    return np.array(
        [float(total) for total in itertools.accumulate(map(Fraction, x.tolist()))], "f4"
    )
