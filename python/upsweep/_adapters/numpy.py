"""NumPy arrays that cannot be read in place, and everything that NumPy makes an array of."""

import functools
import sys
from typing import Any

import numpy

from upsweep import _core
from upsweep._call import Call, check_distinct, check_out, is_scalar, type_name
from upsweep._dtypes import DTypes

DTYPES = DTypes()
for _name in _core.DTYPE_NAMES:
    if _name != "bfloat16":
        DTYPES.add(_name, numpy.dtype(_name), numpy.dtype(_name).type)


def native_dtype(argument: str, dtype: Any) -> numpy.dtype[Any]:
    """The dtype in this machine's byte order, if it is one that upsweep takes."""
    try:
        native: numpy.dtype[Any] = numpy.dtype(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"{argument} is {dtype!r}: it must be a NumPy dtype") from None
    if not native.isnative:
        native = native.newbyteorder()
    # It comes from ml_dtypes, which only those who use it have to import.
    if native.name == "bfloat16":
        DTYPES.add("bfloat16", native, native.type)
    DTYPES.code_of(argument, native)
    return native


@functools.cache
def _add_dtype(a: Any, b: Any) -> numpy.dtype[Any]:
    dtype: numpy.dtype[Any] = numpy.add.resolve_dtypes((a, b, None))[2]
    return dtype


def _kind(operand: Any) -> Any:
    if type(operand) is bool:
        return numpy.dtype(bool)
    return type(operand) if is_scalar(operand) else operand.dtype


def _rounded(name: str, operand: Any, dtype: numpy.dtype[Any]) -> Any:
    if not is_scalar(operand):
        return operand
    try:
        return dtype.type(operand).item()
    except OverflowError:
        raise ValueError(f"{name} is {operand}: it must fit in the result's {dtype}") from None


def promote(a: Any, b: Any, out: Any) -> tuple[int, Any, Any]:
    """NumPy's rule for a + b, in which a Python scalar takes the result's dtype before the sum."""
    dtype = _add_dtype(_kind(a), _kind(b))
    result = out.dtype if out is not None and numpy.can_cast(dtype, out.dtype) else dtype
    return DTYPES.code_of("the sum", dtype), _rounded("a", a, result), _rounded("b", b, result)


LIBRARY = _core.add_numpy(sys.modules[__name__])


def _has_missing_values(value: Any) -> bool:
    """Whether pandas, or a column of Arrow or Polars, masks values that NumPy would make NaN."""
    if hasattr(type(value), "null_count") and len(getattr(value, "shape", (0,))) == 1:
        return bool(value.null_count() if callable(value.null_count) else value.null_count)
    if not hasattr(value, "isna"):
        return False
    dtypes = value.dtypes if value.ndim > 1 else [value.dtype]
    has_mask = any(hasattr(dtype, "na_value") for dtype in dtypes)
    return has_mask and bool(numpy.asarray(value.isna()).any())


def _check_meaning(name: str, value: Any) -> None:
    """Refuses what numpy.asarray would strip of its mask, its subclass's rules or its device."""
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray):
        raise TypeError(f"{name} is a masked array: pass {name}.filled(0) to skip what is masked")
    if isinstance(value, numpy.ndarray):
        if type(value).__array_ufunc__ is not numpy.ndarray.__array_ufunc__:
            raise TypeError(
                f"{name} is a {type_name(value)}, which has arithmetic of its own: "
                f"pass numpy.asarray({name}) to use its bare numbers"
            )
    elif isinstance(value, list | tuple):
        if not set(map(type, value)) <= {bool, int, float, complex}:
            for item in value:
                _check_meaning(f"an item of {name}", item)
    elif hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] not in (1, 3):
        raise ValueError(
            f"{name} is a {type_name(value)} on a GPU, and would have to move to the CPU: "
            "all arrays must be of one library and on one device"
        )
    elif _has_missing_values(value):
        raise TypeError(f"{name} is a {type_name(value)} with missing values: fill them first")
    elif getattr(value, "requires_grad", False):
        raise TypeError(f"{name} requires a gradient, which a NumPy result would lose")


def _is_readable(array: numpy.ndarray[Any, Any]) -> bool:
    whole_steps = all(stride % array.itemsize == 0 for stride in array.strides)
    return array.dtype.isnative and array.flags.aligned and whole_steps


def as_array(name: str, value: Any) -> numpy.ndarray[Any, Any]:
    """The value as a plain array that the extension can read, copied only if it must be."""
    _check_meaning(name, value)
    try:
        array = numpy.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from None
    if array.dtype == object and not isinstance(value, numpy.ndarray):
        raise TypeError(
            f"{name} is a {type_name(value)}: it must be a dense array of numbers, "
            "with integers of at most 64 bits"
        )
    dtype = native_dtype(name, array.dtype)
    return array if _is_readable(array) else array.astype(dtype)


def run(call: Call) -> Any:
    call = call.with_arrays(as_array)
    if call.dtype is not None:
        call = call._replace(dtype=native_dtype("dtype", call.dtype))
    if call.out is None:
        return _core.run(LIBRARY, call)

    check_out(call.out, numpy.ndarray, "a NumPy array")
    target = as_array("out", call.out)
    if _is_readable(call.out) or not call.out.flags.writeable:
        view = target.view()
        view.flags.writeable = call.out.flags.writeable
        _core.run(LIBRARY, call._replace(out=view))
    else:
        check_distinct(call.out.shape, call.out.strides)
        call.out[...] = _core.run(LIBRARY, call._replace(out=target))
    return call.out
