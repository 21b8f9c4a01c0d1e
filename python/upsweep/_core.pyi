"""The extension, built from python/bindings. A dtype's code is its place in DTYPE_NAMES."""

from types import ModuleType
from typing import Any

VERSION: str
DTYPE_NAMES: tuple[str, ...]

def info() -> tuple[str, str, int, str, str]: ...

# Each makes a library's arrays known, through its adapter's attributes, and returns its number.
def add_numpy(adapter: ModuleType, /) -> int: ...
def add_torch(adapter: ModuleType, /) -> int: ...
def add_cupy(adapter: ModuleType, /) -> int: ...
def run_if_plain(call: tuple[Any, ...], /) -> Any:
    """The result of a call on plain arrays of a known library, or None for any other call."""

def run(library: int, call: tuple[Any, ...], /) -> Any:
    """The result of a call whose arrays the caller has made plain."""

def rehearse(call: tuple[Any, ...], /) -> int:
    """Checks a call with (code, rank) for each input and codes for dtype and out.

    Returns the code of its result.
    """

def sum_dtype(library: int, code: int, on_gpu: bool, /) -> int: ...
def prefer_huge_pages(address: int, size: int, /) -> None: ...
def xla_cpu_handler() -> object: ...
def xla_gpu_handler() -> object: ...
