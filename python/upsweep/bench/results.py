"""Measurements, and their CSV and JSON files."""

import csv
import dataclasses
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

from upsweep.bench.workload import Workload


class Implementation(NamedTuple):
    """A peer, or upsweep called on that peer's arrays."""

    library: str
    is_upsweep: bool

    def __str__(self) -> str:
        return f"upsweep/{self.library}" if self.is_upsweep else self.library

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(text.removeprefix("upsweep/"), text.startswith("upsweep/"))


@dataclasses.dataclass
class Result:
    workload: Workload
    implementation: Implementation
    hardware: str
    backward: bool = False
    out: bool = False
    # "events" on the GPU, "wall" until the work is done, or "host" until the call returns.
    clock: str = ""
    samples: int = 0
    microseconds: float | None = None
    copy_microseconds: float | None = None
    # None if it was not measured, or if a peer's result was not finite.
    error: float | None = None
    failure: str = ""

    @property
    def times_copy(self) -> float | None:
        if not (self.microseconds and self.copy_microseconds):
            return None
        return self.microseconds / self.copy_microseconds

    @property
    def gigabytes_per_second(self) -> float | None:
        if not self.microseconds:
            return None
        return self.workload.bytes_moved(self.backward) / self.microseconds / 1e3

    def to_row(self) -> dict[str, Any]:
        row = self.workload.to_row() | {"implementation": str(self.implementation)}
        for name in (*NUMBERS, "gigabytes_per_second", "times_copy"):
            value = getattr(self, name)
            row[name] = None if value is None else float(f"{value:.5g}")
        return row | {name: getattr(self, name) for name in CONDITIONS}

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        numbers: dict[str, Any] = {
            name: None if row[name] in ("", None) else float(row[name]) for name in NUMBERS
        }
        conditions = {name: parse(row[name]) for name, parse in CONDITIONS.items()}
        implementation = Implementation.parse(row["implementation"])
        return cls(Workload.from_row(row), implementation, **numbers, **conditions)


def parse_flag(value: object) -> bool:
    return str(value).lower() == "true"


NUMBERS = ("microseconds", "copy_microseconds", "error")
CONDITIONS: dict[str, Callable[[Any], Any]] = {
    "samples": int,
    "clock": str,
    "out": parse_flag,
    "backward": parse_flag,
    "hardware": str,
    "failure": str,
}

# A spreadsheet would run text that starts with one of these. The quote is how it is told not to.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def as_text(value: Any) -> Any:
    return "'" + value if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


class Writer:
    """Writes each result at once, so that a run that is cut short keeps what it has measured."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.count = 0

    def write(self, result: Result) -> None:
        self.emit(result)
        self.count += 1
        self.file.flush()

    def emit(self, result: Result) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Ends the document."""


class CsvWriter(Writer):
    def emit(self, result: Result) -> None:
        row = result.to_row()
        writer = csv.writer(self.file, lineterminator="\n")
        if self.count == 0:
            writer.writerow(row)
        writer.writerow(map(as_text, row.values()))


class JsonWriter(Writer):
    def emit(self, result: Result) -> None:
        self.file.write((",\n" if self.count else "[\n") + json.dumps(result.to_row()))

    def finish(self) -> None:
        self.file.write("\n]\n" if self.count else "[]\n")


def writer_for(path: Path) -> type[Writer]:
    if path.suffix not in (".csv", ".json"):
        raise ValueError(f"the results file is {str(path)!r}: its name must end in .csv or .json")
    return CsvWriter if path.suffix == ".csv" else JsonWriter


def load(path: Path) -> list[Result]:
    rows: Iterable[dict[str, Any]]
    is_json = writer_for(path) is JsonWriter
    with path.open(newline="", encoding="utf-8-sig") as file:
        try:
            if is_json:
                rows = json.load(file)
            else:
                rows = (
                    {name: text.removeprefix("'") for name, text in row.items()}
                    for row in csv.DictReader(file)
                )
            return [Result.from_row(row) for row in rows]
        except (AttributeError, KeyError, TypeError, ValueError, csv.Error) as error:
            raise ValueError(f"{path} does not hold results of upsweep bench: {error!r}") from None
