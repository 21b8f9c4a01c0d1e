"""Prefix sums, sums, additions and linear recurrences at the speed of a memory copy.

The functions take NumPy, torch, CuPy, JAX and Dask arrays, and give the same kind on the same
device. Floats are accumulated in float64 and rounded once, with the same bits on every run.
"""

from upsweep._core import VERSION as __version__
from upsweep._functions import add, cumsum, linear_scan, sum
from upsweep._info import Info, info

__all__ = ["Info", "__version__", "add", "cumsum", "info", "linear_scan", "sum"]
