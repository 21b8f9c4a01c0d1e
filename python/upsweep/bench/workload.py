"""One call to measure: its operation, shape, dtypes and options."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

ITEM_SIZES = {
    "bool": 1,
    "uint8": 1,
    "int8": 1,
    "int16": 2,
    "int32": 4,
    "int64": 8,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "float64": 8,
    "complex64": 8,
    "complex128": 16,
}

OPTIONS = {
    "cumsum": ("exclusive", "reverse", "include_initial", "segments", "skewed"),
    "sum": ("segments", "skewed"),
    "add": ("bias", "transposed", "shifted"),
    "linear_scan": ("reverse", "scalar", "segments", "skewed"),
}

# The `a` of a recurrence with the option "scalar".
DISCOUNT = 0.99


def is_inexact(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype


def parse_shape(text: str) -> tuple[int, ...]:
    extents = text.split("x")
    if not all(extent.isdecimal() and int(extent) > 0 for extent in extents):
        raise ValueError(f"the shape is {text!r}: write positive extents, as in 8x151936")
    return tuple(map(int, extents))


class Operands(NamedTuple):
    """A workload's contiguous arrays. `other` is add's second operand, or the recurrence's `a`."""

    x: Any
    other: Any = None
    offsets: Any = None


@dataclasses.dataclass(frozen=True)
class Workload:
    """The fields are the columns of workloads.csv. `option` holds words with spaces between."""

    op: str
    shape: tuple[int, ...]
    axis: int
    dtype: str
    result: str
    option: str = ""
    use: str = ""

    def __post_init__(self) -> None:
        if self.op not in OPTIONS:
            raise ValueError(f"the operation is {self.op!r}: choose from {', '.join(OPTIONS)}")
        for dtype in (self.dtype, self.result):
            if dtype not in ITEM_SIZES:
                raise ValueError(f"the dtype is {dtype!r}: choose from {', '.join(ITEM_SIZES)}")
        rank = len(self.shape)
        if not -rank <= self.axis < rank:
            raise ValueError(f"the axis is {self.axis}: it must be from {-rank} to {rank - 1}")
        object.__setattr__(self, "axis", self.axis % rank)
        for word in self.option.split():
            name, _, value = word.partition("=")
            if name not in OPTIONS[self.op]:
                allowed = ", ".join(OPTIONS[self.op])
                raise ValueError(f"the option is {word!r}: {self.op} takes {allowed}")
            if name != "segments" and name != word:
                raise ValueError(f"the option is {word!r}: {name} takes no value")
            if name == "segments" and not (value.replace(".", "", 1).isdecimal() and float(value)):
                raise ValueError(f"the option is {word!r}: give a mean length, as in segments=48")

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        names = [field.name for field in dataclasses.fields(cls)]
        if missing := [name for name in names if row.get(name) is None]:
            raise ValueError(f"a row has no {', '.join(missing)}: it needs {', '.join(names)}")
        fields = {name: row[name] for name in names}
        if not str(row["axis"]).strip().removeprefix("-").isdecimal():
            raise ValueError(f"the axis is {row['axis']!r}: it must be an integer")
        fields.update(shape=parse_shape(row["shape"]), axis=int(row["axis"]))
        return cls(**fields)

    def to_row(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"shape": "x".join(map(str, self.shape))}

    def __str__(self) -> str:
        dtypes = self.dtype if self.dtype == self.result else f"{self.dtype}:{self.result}"
        axis = f"axis={self.axis}" if len(self.shape) > 1 and self.op != "add" else ""
        words = (self.op, self.to_row()["shape"], axis, dtypes, self.option)
        return " ".join(filter(None, words))

    def has(self, option: str) -> bool:
        return option in self.option.split()

    def resized(self, dimension: int, extent: int) -> tuple[int, ...]:
        return (*self.shape[:dimension], extent, *self.shape[dimension + 1 :])

    def scaled(self, factor: float) -> Self:
        """The same call with its largest extent multiplied by `factor`."""
        largest = max(self.shape)
        if largest * factor >= 2**58:
            raise ValueError(f"the scale is {factor}: an array may hold at most 2^58 elements")
        extent = max(1, round(largest * factor))
        return dataclasses.replace(self, shape=self.resized(self.shape.index(largest), extent))

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def folded(self) -> tuple[int, int, int]:
        """[outer, length, inner]."""
        before, after = self.shape[: self.axis], self.shape[self.axis + 1 :]
        return math.prod(before), self.length, math.prod(after)

    @property
    def segments(self) -> int:
        """How many segments the axis is cut into: zero without offsets."""
        for word in self.option.split():
            if word.startswith("segments="):
                return max(1, round(self.length / float(word.partition("=")[2])))
        return 0

    @property
    def other_shape(self) -> tuple[int, ...] | None:
        if self.op in ("cumsum", "sum") or self.has("scalar"):
            return None
        if self.has("shifted"):
            return (math.prod(self.shape) + 1,)
        if self.has("bias"):
            return self.shape[-1:]
        return self.shape[::-1] if self.has("transposed") else self.shape

    @property
    def result_shape(self) -> tuple[int, ...]:
        if self.op != "sum":
            return self.resized(self.axis, self.length + self.has("include_initial"))
        if self.segments:
            return self.resized(self.axis, self.segments)
        return self.shape[: self.axis] + self.shape[self.axis + 1 :]

    @property
    def has_backward_pass(self) -> bool:
        """Whether a gradient moves data. Those of add and of a plain sum are only views."""
        moves_data = self.op in ("cumsum", "linear_scan") or self.segments > 0
        return moves_data and "float" in self.dtype

    def bytes_moved(self, backward: bool = False) -> int:
        """The least traffic: each input read once and each output written once."""
        size = ITEM_SIZES[self.dtype]
        x = math.prod(self.shape) * size
        other = math.prod(self.other_shape) * size if self.other_shape else 0
        result = math.prod(self.result_shape) * ITEM_SIZES[self.result]
        offsets = 8 * (self.segments + 1) if self.segments else 0
        forward = x + other + result + offsets
        if not backward:
            return forward
        # The gradients mirror the arrays. That of `a` also reads `a` and the result.
        return 2 * forward + (other + result if other else 0)
