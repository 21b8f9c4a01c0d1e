"""How calls are timed on the CPU and on the GPU, and the copy that they are compared with."""

import concurrent.futures
import functools
import importlib
import itertools
import platform
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy

Call = Callable[[], Any]
Wait = Callable[[Any], None]
# Each sample is the seconds that one call took, and what a call returned.
Samples = Iterator[tuple[float, Any]]

# Short calls are timed in batches of about this long, which stay within CUDA's launch queue.
BATCH_SECONDS = 0.01
BATCH_LIMIT = 200

# Writing this much clears the GPU's L2 cache, and takes no GPU less than the time beside it.
FLUSH_BYTES = 256 << 20
FLUSH_SECONDS = 40e-6
FLUSH_LIMIT = 40

# Waking a thread costs more than it saves on a smaller share of a copy.
BYTES_PER_THREAD = 2 << 20


class Timing(NamedTuple):
    seconds: float
    samples: int
    result: Any


def median_time(samples: Samples, *, repeats: int, budget: float, warm: bool) -> Timing:
    """Takes up to `repeats` samples within `budget` seconds, after one to warm up.

    Code that is `warm` has nothing left to load or compile, so if its first call alone is over
    the budget, that call is the measurement.
    """
    seconds, result = next(samples)
    if warm and seconds > budget:
        return Timing(seconds, 1, result)
    deadline = time.perf_counter() + budget
    times = []
    for seconds, result in itertools.islice(samples, repeats):  # noqa: B007
        times.append(seconds)
        if time.perf_counter() > deadline:
            break
    return Timing(statistics.median(times), len(times), result)


def wall_samples(call: Call, wait: Wait, *, count_wait: bool) -> Samples:
    """Times calls back to back: until their work is done, or only until they have returned."""
    batch = 1
    while True:
        start = time.perf_counter()
        for _ in range(batch):
            result = call()
        returned = time.perf_counter()
        wait(result)
        done = time.perf_counter()
        yield ((done if count_wait else returned) - start) / batch, result
        batch = max(1, min(BATCH_LIMIT, int(batch * BATCH_SECONDS / (done - start))))


def processor_name() -> str:
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", listing.read_text() if listing.exists() else "")
    return found[1] if found else platform.machine()


class Cpu:
    name = "cpu"
    budget = 0.3

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.hardware = f"{processor_name()}, {threads} thread{'s' * (threads > 1)}"
        self.pool = concurrent.futures.ThreadPoolExecutor(threads)

    def synchronize(self) -> None:
        """The CPU has no queue of work."""

    def copy(self, source: Any, target: Any) -> Call:
        """memcpy, on as many threads as upsweep has."""
        source, target = numpy.asarray(source), numpy.asarray(target)
        threads = min(self.threads, source.nbytes // BYTES_PER_THREAD)
        if threads <= 1:
            return functools.partial(numpy.copyto, target, source)
        parts = numpy.array_split(target, threads), numpy.array_split(source, threads)
        return lambda: list(self.pool.map(numpy.copyto, *parts))


class Cuda:
    name = "cuda"
    budget = 0.05

    def __init__(self) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.hardware: str = self.torch.cuda.get_device_name()
        self.flushed = self.torch.empty(FLUSH_BYTES // 4, dtype=self.torch.int32, device="cuda")

    def synchronize(self) -> None:
        self.torch.cuda.synchronize()

    def copy(self, source: Any, target: Any) -> Call:
        return functools.partial(target.copy_, source)

    def event_samples(self, call: Call) -> Samples:
        """Times one call at a time between CUDA events, with the L2 cache cleared before it.

        The clearing is repeated until it outlasts the host's share of the call. So the GPU finds
        the whole call queued when it reaches the first event, and launch time is not counted.
        """
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        flushes = 2
        while True:
            for _ in range(flushes):
                self.flushed.fill_(1)
            began = time.perf_counter()
            start.record()
            result = call()
            end.record()
            queueing = time.perf_counter() - began
            end.synchronize()
            yield start.elapsed_time(end) / 1e3, result
            flushes = min(FLUSH_LIMIT, 2 + int(queueing / FLUSH_SECONDS))
