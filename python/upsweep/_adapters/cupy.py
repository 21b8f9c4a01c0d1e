"""CuPy arrays: what the extension needs to know of them, and the few that are not plain."""

import sys
from typing import Any

import cupy
import numpy

from upsweep import _core
from upsweep._adapters.numpy import DTYPES as DTYPES
from upsweep._adapters.numpy import native_dtype
from upsweep._adapters.numpy import promote as promote
from upsweep._call import Call, check_out, type_name

ARRAY_TYPE = cupy.ndarray


def current_stream(device: int) -> tuple[int, bool]:
    """The stream's handle, and whether it is being captured into a graph."""
    stream = cupy.cuda.get_current_stream(device)
    # The legacy stream cannot be captured, and asking it is an error while another stream is.
    return stream.ptr, stream.ptr > cupy.cuda.runtime.streamLegacy and stream.is_capturing()


def exchange_device(device: int) -> int:
    previous: int = cupy.cuda.runtime.getDevice()
    if previous != device:
        cupy.cuda.runtime.setDevice(device)
    return previous


LIBRARY = _core.add_cupy(sys.modules[__name__])


def _as_array(name: str, value: Any) -> Any:
    if isinstance(value, numpy.generic):
        # As in CuPy, a NumPy scalar promotes by its dtype. Filling copies nothing from the host.
        return cupy.full((), value, native_dtype(name, value.dtype))
    if not isinstance(value, cupy.ndarray):
        raise TypeError(
            f"{name} is a {type_name(value)}, beside a CuPy array: "
            "all arrays must be of one library and on one device"
        )
    if native_dtype(name, value.dtype) != value.dtype:
        raise TypeError(f"{name} has dtype {value.dtype}: it must have the native byte order")
    return value


def run(call: Call) -> Any:
    call = call.with_arrays(_as_array)
    if call.dtype is not None:
        call = call._replace(dtype=native_dtype("dtype", call.dtype))
    if call.out is not None:
        check_out(call.out, cupy.ndarray, "a CuPy array")
        _as_array("out", call.out)
    return _core.run(LIBRARY, call)
