"""The way in under torch.compile, whose front end cannot see into the extension."""

from typing import Any

import torch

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
def _inside_graph(*members: Any) -> Any:
    """Dynamo records one call. The next stage traces it, and sees the registered operator."""
    return adapt(_specialized(members))


def run(members: tuple[Any, ...]) -> Any:
    _, x, a, *_ = members
    if isinstance(x, torch.Tensor) or isinstance(a, torch.Tensor):
        return _inside_graph(*members)
    return _outside_graph(members)
