"""What the examples share: choosing a device, and printing time and error beside the stock call."""

import time
from collections.abc import Callable

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def timed(function: Callable[[], torch.Tensor]) -> tuple[torch.Tensor, float]:
    """The function's result, and the best of a few runs in seconds."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        result = function()
        if result.is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return result, min(times)


def compare(exact: torch.Tensor, **functions: Callable[[], torch.Tensor]) -> None:
    """Prints each function's time, and its largest error over the largest exact value."""
    for name, function in functions.items():
        result, seconds = timed(function)
        error = (result.double() - exact).abs().max() / exact.abs().max()
        print(f"{name:8} {seconds * 1e3:9.3f} ms   error {error:.1e}")
