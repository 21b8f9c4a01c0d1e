"""Results in 64 bits to measure errors against, computed where the data is."""

import dataclasses
import math
from typing import Any

from upsweep.bench import formulas
from upsweep.bench.libraries import Library, along
from upsweep.bench.workload import Operands, Workload, is_inexact

# One unit in the last place, as a share of the largest result. For 64-bit results, what is left
# for the reference's own roundings.
TOLERANCES = {
    "float16": 2.0**-10,
    "bfloat16": 2.0**-7,
    "float32": 2.0**-23,
    "complex64": 2.0**-23,
    "float64": 1e-9,
    "complex128": 1e-9,
}
LARGEST_FLOAT16 = 65504


def tree_scan(a: Any, h: Any, axis: int) -> Any:
    """Scans `h` in place, up a binary tree and down again, multiplying by `a` unless it is None.

    The libraries' own scans take seconds on some shapes, and their error grows with the length.
    """
    length = h.shape[axis]
    steps = [1 << power for power in range((length - 1).bit_length())]
    levels = [(step, 2 * step - 1) for step in steps]
    levels += [(step, 3 * step - 1) for step in reversed(steps)]
    for step, first in levels:
        if first >= length:
            continue
        later = along(axis, slice(first, None, 2 * step))
        earlier = along(axis, slice(first - step, length - step, 2 * step))
        states = h[later]
        if a is None:
            states += h[earlier]
        else:
            factors = a[later]
            states += factors * h[earlier]
            factors *= a[earlier]
    return h


class Reference:
    def __init__(self, library: Library, workload: Workload, operands: Operands) -> None:
        self.library = library
        self.shape = workload.result_shape
        self.inexact = is_inexact(workload.result)
        self.wide = "float64" if self.inexact else "int64"
        if "complex" in workload.result:
            self.wide = "complex128"
        expected = self.evaluate(workload, operands)
        if not self.inexact:
            expected = library.astype(expected, workload.result)  # Integers wrap.
        self.expected = expected.reshape(-1)
        self.scale = self.largest(self.expected if self.inexact else self.widen(self.expected))
        self.overflows = workload.result == "float16" and self.scale > LARGEST_FLOAT16

    def widen(self, x: Any) -> Any:
        return self.library.astype(x, self.wide)

    @staticmethod
    def largest(x: Any) -> float:
        return float(abs(x).max())

    def evaluate(self, workload: Workload, operands: Operands) -> Any:
        library, axis = self.library, workload.axis
        workload = dataclasses.replace(workload, dtype=self.wide, result=self.wide)
        x, other, offsets = operands

        def inclusive(x: Any, *unused: Any) -> Any:
            return tree_scan(None, self.widen(x), axis)

        def recurrence(a: Any, b: Any, axis: int) -> Any:
            return tree_scan(self.widen(a), self.widen(b), axis)

        if workload.op == "cumsum":
            scan = formulas.cumsum_from(inclusive, library, workload)
            return scan(self.widen(x) if workload.option else x, None, offsets, None)
        if workload.op == "linear_scan":
            scan = formulas.linear_scan_from(recurrence, library, workload)
            return scan(x if other is not None else self.widen(x), other, offsets, None)
        if workload.segments:
            totals = formulas.with_leading_zero(library, inclusive(x), axis)
            return totals[along(axis, offsets[1:])] - totals[along(axis, offsets[:-1])]
        return formulas.with_peer(library, workload)(self.widen(x), other, None, None)

    def error(self, flat: Any) -> float:
        """The largest difference, as a share of the largest result."""
        difference = self.widen(flat)
        difference -= self.expected if self.inexact else self.widen(self.expected)
        if self.overflows:
            difference[(abs(self.expected) > LARGEST_FLOAT16) & (abs(flat) == math.inf)] = 0
        return self.largest(difference) / (self.scale or 1)
