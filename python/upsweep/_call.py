"""One call of any operation, as it passes from the public functions to an adapter."""

import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

Scalar = bool | int | float | complex

#: The members of a Call that may be arrays and are read.
INPUTS = ("x", "a", "initial", "offsets")
FLAGS = ("exclusive", "reverse", "include_initial", "keepdims")


class Call(NamedTuple):
    """The arguments of a public function. The extension reads the members by position."""

    #: cumsum, sum, add, linear_scan or linear_total.
    operation: str
    #: The input. Operations of two call it b.
    x: Any
    a: Any = None
    axis: Any = None
    dtype: Any = None
    out: Any = None
    initial: Any = None
    offsets: Any = None
    exclusive: bool = False
    reverse: bool = False
    include_initial: bool = False
    keepdims: bool = False

    @property
    def is_binary(self) -> bool:
        return self.operation not in ("cumsum", "sum")

    def name_of(self, member: str) -> str:
        """What the caller knows a member as."""
        return "b" if member == "x" and self.is_binary else member

    def arrays(self) -> dict[str, Any]:
        """The inputs that are neither absent nor Python scalars, by member."""
        values = ((member, getattr(self, member)) for member in INPUTS)
        return {name: value for name, value in values if value is not None and not is_scalar(value)}

    def with_members(self, members: dict[str, Any]) -> "Call":
        return self._replace(**members)

    def with_arrays(self, convert: Callable[[str, Any], Any]) -> "Call":
        """The call with convert(name, value) for each input that has to be an array."""
        values = self.arrays()
        if self.operation != "add":
            values["x"] = self.x
        if self.offsets is not None:
            values["offsets"] = self.offsets
        return self.with_members(
            {member: convert(self.name_of(member), value) for member, value in values.items()}
        )


def is_scalar(value: object) -> bool:
    """Whether this is one of Python's own numbers. NumPy's have a dtype, and promote by it."""
    return type(value) in (bool, int, float, complex)


def normalized(call: Call) -> Call:
    """The call with Python's own types for its axes, flags and scalars."""
    for member in ("x", "a") if call.is_binary else ("x",):
        if getattr(call, member) is None:
            raise TypeError(f"{call.name_of(member)} is None: it must be an array")
    changes = {flag: _flag(flag, getattr(call, flag)) for flag in FLAGS}
    scalars = {member: _scalar(call, member) for member in ("x", "a", "initial")}
    return call._replace(axis=_axes(call), **changes, **scalars)


def _is_numpy_scalar(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.generic)


def _flag(name: str, value: Any) -> Any:
    if (isinstance(value, int) or _is_numpy_scalar(value)) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} is {value!r}: it must be True or False")


def _scalar(call: Call, member: str) -> Any:
    value = getattr(call, member)
    # An `a` or an `initial` enters at full precision, so its own dtype says nothing more.
    is_parameter = member != "x" and call.operation != "add"
    if is_parameter and _is_numpy_scalar(value) and is_scalar(value.item()):
        return value.item()
    if type(value) is int and not -(2**63) <= value < 2**64:
        raise ValueError(f"{call.name_of(member)} is {value}: an integer must fit in 64 bits")
    return value


def _axes(call: Call) -> int | tuple[int, ...] | None:
    def integer(axis: Any) -> int:
        try:
            if isinstance(axis, bool):
                raise TypeError
            index = operator.index(axis)
        except TypeError:
            allowed = "an integer or a tuple of them" if call.operation == "sum" else "an integer"
            raise TypeError(f"axis is {call.axis!r}: it must be {allowed}") from None
        if abs(index) >= 2**63:
            raise IndexError(f"axis {index} is out of range: no array has over 64 dimensions")
        return index

    if call.operation == "sum" and isinstance(call.axis, tuple | list):
        return tuple(map(integer, call.axis))
    return None if call.axis is None else integer(call.axis)


def resolved_axes(call: Call, rank: int) -> tuple[int, ...]:
    """The axes of a call that has been checked, counted from the front."""
    if call.axis is None or rank == 0:
        return tuple(range(rank))
    axes = call.axis if isinstance(call.axis, tuple) else (call.axis,)
    return tuple(sorted(axis % rank for axis in axes))


def check_out(out: Any, array_type: type, kind: str) -> None:
    """Refuses an `out` of another library than the inputs'."""
    if not isinstance(out, array_type):
        raise TypeError(f"out is a {type_name(out)}: it must be {kind}, like the result")


def check_distinct(shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
    """Refuses a broadcast `out`, for a result that is copied there and not written in place."""
    if 0 not in shape and any(n > 1 and step == 0 for n, step in zip(shape, strides, strict=True)):
        raise ValueError(
            f"out has shape {shape} and strides {strides}, which overlap: "
            "each element needs its own memory"
        )


def type_name(value: object) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
