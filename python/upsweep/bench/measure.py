"""Runs a workload through each implementation."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any

from upsweep.bench import devices, formulas
from upsweep.bench.data import Data
from upsweep.bench.libraries import LIBRARIES, Library
from upsweep.bench.reference import TOLERANCES, Reference
from upsweep.bench.results import Implementation, Result
from upsweep.bench.workload import Operands, Workload, is_inexact


@dataclasses.dataclass(frozen=True)
class Settings:
    out: bool
    backward: bool
    host_time: bool
    check: bool
    repeats: int
    budget: float


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


class Bench:
    def __init__(
        self,
        device: devices.Cpu | devices.Cuda,
        implementations: list[Implementation],
        settings: Settings,
    ) -> None:
        self.device = device
        self.implementations = implementations
        self.settings = settings
        self.library = functools.cache(lambda name: LIBRARIES[name](device.name))
        uses_torch = any(LIBRARIES[each.library].module == "torch" for each in implementations)
        self.holder = self.library("torch" if uses_torch or device.name == "cuda" else "numpy")
        self.data = Data(self.holder)
        self.warm: set[tuple[Any, ...]] = set()

    def run(self, workload: Workload) -> Iterator[Result]:
        """A failure, of one implementation or of the set-up that they share, becomes a result."""
        settings = self.settings
        blank = functools.partial(
            Result,
            workload=workload,
            hardware=self.device.hardware,
            backward=settings.backward,
        )
        try:
            operands = self.data.operands(workload)
            copy = self.time_copy(workload.bytes_moved(settings.backward))
            reference = Reference(self.holder, workload, operands) if settings.check else None
        except Exception as error:
            for implementation in self.implementations:
                yield blank(implementation=implementation, failure=f"set-up: {describe(error)}")
            return
        for implementation in self.implementations:
            result = blank(implementation=implementation, copy_microseconds=copy * 1e6)
            try:
                library = self.library(implementation.library)
                if not (implementation.is_upsweep or library.supports(workload)):
                    continue
                with library.settings():
                    self.measure(result, library, operands, reference)
            except Exception as error:
                result.failure = describe(error)
            yield result

    def clock(self, library: Library) -> str:
        if self.settings.host_time:
            return "host"
        return "events" if self.device.name == "cuda" and library.uses_default_stream else "wall"

    def time(self, call: devices.Call, library: Library, *, warm: bool) -> devices.Timing:
        def wait(result: Any) -> None:
            library.wait(result)
            self.device.synchronize()

        self.device.synchronize()
        clock = self.clock(library)
        if isinstance(self.device, devices.Cuda) and clock == "events":
            samples = self.device.event_samples(call)
        else:
            samples = devices.wall_samples(call, wait, count_wait=clock == "wall")
        settings = self.settings
        return devices.median_time(
            samples, repeats=settings.repeats, budget=settings.budget, warm=warm
        )

    def time_copy(self, bytes_moved: int) -> float:
        shape = (math.ceil(bytes_moved / 8),)
        source, target = self.data.random("x", "float32", shape), self.data.empty("float32", shape)
        return self.time(self.device.copy(source, target), self.holder, warm=False).seconds

    def measure(
        self, result: Result, library: Library, operands: Operands, reference: Reference | None
    ) -> None:
        workload, implementation = result.workload, result.implementation

        def adopt(array: Any) -> Any:
            return None if array is None else library.adopt(self.holder.export(array))

        operands = Operands(*map(adopt, operands))
        formula = formulas.with_upsweep if implementation.is_upsweep else formulas.with_peer
        function = library.stage(formula(library, workload))
        if self.settings.backward:
            gradient = self.data.random("gradient", workload.result, workload.result_shape)
            function = library.with_backward(function, operands, adopt(gradient))
        out = None
        if self.settings.out and library.takes_out:
            out = self.data.empty(workload.result, workload.result_shape)
            # The memory may hold the last implementation's result.
            out[...] = math.nan if is_inexact(workload.result) else 113

        code = (implementation, workload.op, workload.dtype, workload.result, workload.option)
        warm = code in self.warm and not library.compiles and not implementation.is_upsweep
        timing = self.time(functools.partial(function, *operands, adopt(out)), library, warm=warm)
        self.warm.add(code)
        result.clock, result.out = self.clock(library), out is not None
        result.microseconds, result.samples = timing.seconds * 1e6, timing.samples
        if reference is not None:
            returned = timing.result[0] if self.settings.backward else timing.result
            self.check(result, library, returned, reference)

    def check(self, result: Result, library: Library, returned: Any, reference: Reference) -> None:
        if tuple(returned.shape) != reference.shape:
            raise ValueError(f"the result has shape {tuple(returned.shape)}, not {reference.shape}")
        flat = library.export(returned.flatten())
        library.wait(flat.array)
        error = reference.error(self.holder.adopt(flat))
        result.error = error if math.isfinite(error) else None
        tolerance = TOLERANCES.get(result.workload.result, 0)
        if result.implementation.is_upsweep and not error <= tolerance:
            result.failure = f"wrong result: the error is {error:.1e}, over {tolerance:.1e}"
