"""Results for people: a table, a summary and a progress line."""

import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TextIO, TypeVar

from upsweep.bench.results import Result, Writer

Key = TypeVar("Key", bound=Hashable)

# How many rows each of the summary's lists names.
LISTED = 8
# A smaller difference between two timings is noise.
NOISE = 1.03

CLOCKS = {
    "events": "CUDA events, L2 cleared",
    "wall": "wall clock",
    "host": "host time per call",
}


def grouped(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def timed(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.times_copy and not result.failure]


def times_copy(result: Result) -> float:
    """For results that `timed` has let through."""
    return result.times_copy or 0


def conditions(result: Result) -> str:
    words = [result.hardware, CLOCKS.get(result.clock, ""), "with backward" * result.backward]
    return "; ".join(filter(None, words))


def label(result: Result) -> str:
    return f"{result.implementation}{' out=' * result.out}"


def row_of(result: Result) -> tuple[Any, ...]:
    """Equal for results that can be compared with each other."""
    return result.workload, result.hardware, result.backward, result.clock == "host"


class TableWriter(Writer):
    def __init__(self, file: TextIO) -> None:
        super().__init__(file)
        self.results: list[Result] = []
        self.heading = ""
        self.clock = ""

    def line(self, name: str, *cells: str) -> None:
        figures = "".join(f"{cell:>11}" for cell in cells[:4])
        print(f"  {name:<20}{figures}  {''.join(cells[4:])}".rstrip(), file=self.file)

    def emit(self, result: Result) -> None:
        workload = result.workload
        if not self.results or row_of(result) != row_of(self.results[-1]):
            if not self.results or result.hardware != self.results[-1].hardware:
                self.clock = result.clock
                print(conditions(result), file=self.file)
                self.line("", "time, us", "GB/s", "x copy", "error")
            print(f"{workload}{f' ({workload.use})' if workload.use else ''}", file=self.file)
            if copy := result.copy_microseconds:
                speed = workload.bytes_moved(result.backward) / copy / 1e3
                self.line("copy", f"{copy:.2f}", f"{speed:.1f}")
        self.results.append(result)
        if result.microseconds is None:
            self.line(label(result), "failed", "", "", "", result.failure)
            return
        self.line(
            label(result),
            f"{result.microseconds:.2f}",
            f"{result.gigabytes_per_second:.1f}",
            f"{result.times_copy:.2f}",
            "-" if result.error is None else f"{result.error:.1e}",
            result.failure or (CLOCKS[result.clock] if result.clock != self.clock else ""),
        )

    def finish(self) -> None:
        for line in summary(self.results):
            print(line, file=self.file)


def against_best_peer(results: list[Result]) -> Iterator[tuple[float, Result, Result]]:
    """For each of upsweep's results: its speed over the fastest peer's, itself, and that peer."""
    for row in grouped(results, row_of).values():
        peers = [result for result in row if not result.implementation.is_upsweep]
        for own in row:
            if peers and own.implementation.is_upsweep:
                best = min(peers, key=lambda peer: peer.microseconds or 0)
                yield (best.microseconds or 0) / (own.microseconds or 1), own, best


def means(title: str, values: list[tuple[float, Result]]) -> Iterator[str]:
    """A table of geometric means, by implementation and by operation."""
    if not values:
        return
    ops = list(dict.fromkeys(result.workload.op for _, result in values))
    yield f"\n{title}: geometric mean (rows)"
    yield " " * 22 + "".join(f"{column:>15}" for column in (*ops, "all"))
    for name in dict.fromkeys(label(result) for _, result in values):
        own = [(value, result.workload.op) for value, result in values if label(result) == name]
        columns = [[value for value, op in own if op == column] for column in ops]
        columns.append([value for value, _ in own])
        cells = (
            f"{statistics.geometric_mean(column):.2f} ({len(column)})" if column else "-"
            for column in columns
        )
        yield f"  {name:<20}" + "".join(f"{cell:>15}" for cell in cells)


def listing(title: str, entries: list[tuple[Result, str]]) -> Iterator[str]:
    if entries:
        yield f"\n{title}" + (f" ({LISTED} of {len(entries)})" if len(entries) > LISTED else "")
    for result, remark in entries[:LISTED]:
        yield f"  {label(result):<20}{result.workload}: {remark}"


def summary(results: list[Result]) -> Iterator[str]:
    good = timed(results)
    contests = sorted(against_best_peer(good), key=lambda contest: contest[0])
    yield from means("Time over a copy's", [(times_copy(result), result) for result in good])
    ahead = [(speed, own) for speed, own, _ in against_best_peer(good)]
    yield from means("Speed over the fastest peer's", ahead)
    own = [result for result in good if result.implementation.is_upsweep]
    if len(own) > LISTED:
        own.sort(key=times_copy, reverse=True)
        yield from listing(
            "Furthest from a copy", [(result, f"{times_copy(result):.2f}x") for result in own]
        )
    behind = [
        (own, f"{1 / speed:.2f}x the time of {best.implementation}")
        for speed, own, best in contests
        if speed * NOISE < 1
    ]
    yield from listing("Behind a peer", behind)
    failed = sorted(results, key=lambda result: not result.implementation.is_upsweep)
    yield from listing("Failed", [(result, result.failure) for result in failed if result.failure])


class Progress:
    """One line on standard error: rewritten on a terminal, and elsewhere every few seconds."""

    QUIET_SECONDS = 5

    def __init__(self, total: int) -> None:
        self.total = total
        self.terminal = sys.stderr.isatty()
        self.started = time.monotonic()
        self.next_line = self.started

    def show(self, index: int, text: str) -> None:
        now = time.monotonic()
        line = f"[{index + 1}/{self.total}, {now - self.started:.0f} s] {text}"
        if self.terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\033[K{line[:width]}", end="", file=sys.stderr, flush=True)
        elif now >= self.next_line:
            self.next_line = now + self.QUIET_SECONDS
            print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
