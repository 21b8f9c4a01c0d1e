"""What this build can do on this machine."""

from typing import NamedTuple

from upsweep import _core


class Info(NamedTuple):
    """The answer of `info`."""

    version: str
    #: The vector instructions in use, and the threads available.
    cpu_instructions: str
    cpu_threads: int
    #: The CUDA version and architectures built in. Empty in a build without CUDA.
    cuda_build: str
    #: The current GPU. Empty if there is none, or no driver.
    gpu: str


def info() -> Info:
    """The version, the back ends that were built, and the hardware in use.

    >>> import upsweep
    >>> upsweep.info().cpu_threads >= 1
    True
    """
    return Info(*_core.info())
