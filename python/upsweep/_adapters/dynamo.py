"""The way in under torch.compile, whose front end cannot see into the extension."""

from typing import Any

import numpy
import torch

from upsweep._call import Call, normalized
from upsweep._dispatch import adapt

_outside_graph = torch.compiler.disable(adapt)


def _specialized(value: Any) -> Any:
    """An axis or a scalar that Dynamo made symbolic, as the constant that this graph is for."""
    if isinstance(value, tuple | list):
        return type(value)(map(_specialized, value))
    if isinstance(value, torch.SymFloat):
        return float(value)
    return int(value) if isinstance(value, torch.SymInt) else value


@torch.compiler.allow_in_graph
def _inside_graph(scalars: tuple[str, ...], *members: Any) -> Any:
    """Dynamo records one call. The next stage traces it, and sees the registered operator."""
    if not scalars:
        return adapt(_specialized(members))
    from upsweep._adapters.torch import run_with_traced_scalars

    return run_with_traced_scalars(normalized(Call(*_specialized(members))), scalars)


def _is_numpy_scalar(value: Any) -> bool:
    """Dynamo makes each an array with no dimensions, whose value only the graph knows."""
    return isinstance(value, numpy.ndarray) and value.ndim == 0


def run(members: tuple[Any, ...]) -> Any:
    _, x, a, _, _, _, initial, *_ = members
    if isinstance(x, torch.Tensor) or isinstance(a, torch.Tensor):
        named = {"x": x, "a": a, "initial": initial}
        scalars = tuple(name for name, value in named.items() if _is_numpy_scalar(value))
        tensors = (torch.as_tensor(each) if _is_numpy_scalar(each) else each for each in members)
        return _inside_graph(scalars, *tensors)
    return _outside_graph(members)
