"""Random operands, made once on the device and shared by every library."""

import math
from typing import Any

import numpy

from upsweep.bench.libraries import Library, Torch
from upsweep.bench.workload import Operands, Workload, is_inexact

# Small enough that sums of 2^28 integers seldom wrap, which would hide a narrow accumulator.
INTEGER_LIMIT = 16


def draw_offsets(workload: Workload) -> Any:
    """Cuts at uniformly random places or, if skewed, into lengths with a heavy tail."""
    generator = numpy.random.default_rng(0)
    count = workload.segments
    skewed = workload.has("skewed")
    ends = (generator.pareto(1.1, count) if skewed else generator.exponential(size=count)).cumsum()
    # No segment at either end is empty, which the peers' formulas could not take.
    cuts = numpy.ceil(ends[:-1] / ends[-1] * (workload.length - 1))
    return numpy.concatenate([[0], cuts, [workload.length]]).astype(numpy.int64)


class Data:
    """Holds the arrays in NumPy or, as it must on the GPU, in torch."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.pools: dict[tuple[str, str], Any] = {}

    def draw(self, role: str, dtype: str, count: int) -> Any:
        """The recurrence's `a` is uniform in [0, 1); other floats are standard normal."""
        library, seed = self.library, ("x", "other", "a", "gradient").index(role)
        limit = 2 if dtype == "bool" else INTEGER_LIMIT
        if "complex" in dtype:
            parts = "float32" if dtype == "complex64" else "float64"
            return self.draw(role, parts, 2 * count).view(library.dtype(dtype))
        if isinstance(library, Torch):
            torch = library.xp
            generator = torch.Generator(library.device).manual_seed(seed)
            values = torch.empty(count, dtype=library.dtype(dtype), device=library.device)
            if not is_inexact(dtype):
                return values.random_(0, limit, generator=generator)
            return (values.uniform_ if role == "a" else values.normal_)(generator=generator)
        source = numpy.random.default_rng(seed)
        if not is_inexact(dtype):
            return library.astype(source.integers(0, limit, count, numpy.uint8), dtype)
        distribution: Any = source.random if role == "a" else source.standard_normal
        values = distribution(count, dtype if dtype == "float64" else "float32")
        return values.astype(library.dtype(dtype), copy=False)

    def random(self, role: str, dtype: str, shape: tuple[int, ...]) -> Any:
        count = math.prod(shape)
        if len(self.pools.get((role, dtype), ())) < count:
            self.pools[role, dtype] = self.draw(role, dtype, count)
        return self.pools[role, dtype][:count].reshape(shape)

    def operands(self, workload: Workload) -> Operands:
        other = offsets = None
        if workload.other_shape:
            role = "a" if workload.op == "linear_scan" else "other"
            other = self.random(role, workload.dtype, workload.other_shape)
        if workload.segments:
            offsets = self.library.xp.asarray(draw_offsets(workload), device=self.library.device)
        return Operands(self.random("x", workload.dtype, workload.shape), other, offsets)

    def empty(self, dtype: str, shape: tuple[int, ...]) -> Any:
        library = self.library
        return library.xp.empty(shape, dtype=library.dtype(dtype), device=library.device)
