"""The lists of workloads that the benchmark knows by name."""

import csv
import math
import random
from collections.abc import Iterator
from pathlib import Path

from upsweep.bench.workload import Workload

# The size of the sweep's arrays and of the random ones: well past every cache.
ELEMENTS = 2**26

# Steps of about 3x, in which odd extents alternate with powers of two.
SWEEP_EXTENTS = tuple(3**k if k % 2 else 2 ** round(k * math.log2(3)) for k in range(24))

Shape = tuple[int, int, int]


def scan_job(length: int) -> Workload:
    return Workload("cumsum", (length,), 0, "float32", "float32", use="prefixsum_v2")


def sum_job(length: int) -> Workload:
    return Workload("sum", (length,), 0, "float32", "float32", use="vectorsum_v2")


def add_job(side: int) -> Workload:
    return Workload("add", (side, side), 0, "float16", "float16", use="vectoradd_v2")


def jobs(device: str) -> list[Workload]:
    """GPU MODE's problems at the sizes that it scores, or on the CPU at sizes that fit a laptop."""
    if device == "cuda":
        return [scan_job(2**28), sum_job(52_428_800), add_job(16384)]
    return [scan_job(2**26), sum_job(52_428_800), add_job(8192)]


def sizes() -> list[Workload]:
    """The same problems from small to large."""
    return [
        *(scan_job(2**power) for power in range(10, 29, 2)),
        *(sum_job(1_638_400 << doublings) for doublings in range(6)),
        *(add_job(1024 << doublings) for doublings in range(5)),
    ]


def small() -> list[Workload]:
    return [
        Workload(op, (length,), 0, "float32", "float32", use="small call")
        for op in ("cumsum", "sum", "add")
        for length in (16, 1024)
    ]


def read_table(path: Path) -> list[Workload]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        try:
            return [Workload.from_row(row) for row in rows]
        except UnicodeError:
            raise ValueError(f"{path} is not UTF-8 text: save it as that") from None
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {rows.line_num}: {error}") from None


def shipped_table(name: str) -> list[Workload]:
    return read_table(Path(__file__).with_name(name))


def sweep_shapes(elements: int) -> Iterator[Shape]:
    """Every [outer, length, inner] on the grid, and for each inner the one with a single slab."""
    for inner in SWEEP_EXTENTS:
        for length in SWEEP_EXTENTS:
            if 2 * length * inner <= elements:
                yield round(elements / (length * inner)), length, inner
        if inner <= elements:
            yield 1, elements // inner, inner


def random_shapes(elements: int, count: int, seed: str) -> Iterator[Shape]:
    """Extents that share the size at random on a log scale. Rows, as in practice, are common."""
    generator = random.Random(seed)
    for _ in range(count):
        low, high = sorted((generator.random(), generator.random()))
        inner = 1 if generator.random() < 1 / 3 else round(elements**low)
        outer = 1 if generator.random() < 1 / 6 else round(elements ** (1 - high))
        yield outer, max(1, round(elements / (outer * inner))), inner
