"""DTensors: from their placements to a call on the local shards, and back."""

import math
from typing import Any

import numpy
import torch
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from upsweep import _rank_autograd, _shards
from upsweep._call import Call, check_out, resolved_axes, type_name
from upsweep._dispatch import dispatch
from upsweep._ranks import Ranks

# For each dimension of the mesh, the axis of the broadcast operands that it cuts, or None.
Cuts = list[int | None]


def _cuts(call: Call, rank: int) -> Cuts:
    cuts: Cuts = []
    for placement in call.x.placements:
        if type(placement) not in (Shard, Replicate):
            raise ValueError(
                f"{call.name_of('x')} has the placement {placement!r}: "
                "redistribute it so that each is Shard or Replicate"
            )
        is_cut = type(placement) is Shard
        cuts.append(placement.dim % call.x.ndim + rank - call.x.ndim if is_cut else None)
    return cuts


def _local(name: str, operand: DTensor, extents: dict[int, int], cuts: Cuts) -> torch.Tensor:
    """This rank's part of an operand that must broadcast to the given axes and their extents."""
    dimensions = dict(zip(reversed(extents), reversed(range(operand.ndim)), strict=False))
    # A shape that does not fit the whole might happen to fit a shard.
    if any(operand.shape[own] not in (1, extents[axis]) for axis, own in dimensions.items()):
        raise ValueError(
            f"{name} has shape {tuple(operand.shape)}: "
            f"it must broadcast to {tuple(extents.values())}"
        )
    placements: list[Any] = [
        Shard(dimensions[cut])
        if cut in dimensions and operand.shape[dimensions[cut]] == extents[cut]
        else Replicate()
        for cut in cuts
    ]
    # What is shared by the shards of an axis gets a part of its gradient from each.
    gradients = [
        Partial() if cut is not None and placement == Replicate() else placement
        for cut, placement in zip(cuts, placements, strict=True)
    ]
    if tuple(placements) != operand.placements:
        operand = operand.redistribute(placements=placements)
    return operand.to_local(grad_placements=gradients)


def _local_call(call: Call, shape: list[int], cuts: Cuts) -> Call:
    def local(name: str, operand: Any) -> Any:
        if name == "offsets":
            return operand.full_tensor() if isinstance(operand, DTensor) else operand
        if not isinstance(operand, DTensor) or operand.device_mesh != call.x.device_mesh:
            raise TypeError(
                f"{name} is a {type_name(operand)}: "
                f"it must be a number, or a DTensor on the mesh of {call.name_of('x')}"
            )
        extents = dict(enumerate(shape))
        if name == "initial" and call.offsets is None:
            del extents[call.axis]
        elif name == "initial":
            extents[call.axis] = len(call.offsets) - 1
        return _local(name, operand, extents, cuts)

    return call.with_arrays(local)


def _result_layout(call: Call, shape: list[int], cuts: Cuts) -> tuple[torch.Size, tuple[Any, ...]]:
    axes = resolved_axes(call, len(shape))
    extents = dict(enumerate(shape))
    for axis in axes:
        if call.operation != "sum":
            extents[axis] += call.include_initial
        elif call.offsets is not None:
            extents[axis] = len(call.offsets) - 1
        elif call.keepdims:
            extents[axis] = 1
        else:
            del extents[axis]
    placements = tuple(
        Replicate()
        if cut is None or (call.operation == "sum" and cut in axes)
        else Shard(list(extents).index(cut))
        for cut in cuts
    )
    return torch.Size(extents.values()), placements


def run(call: Call) -> Any:
    """Runs a call that has been checked as for _rank_autograd.run."""
    mesh, out = call.x.device_mesh, call.out
    shape = list(numpy.broadcast_shapes(getattr(call.a, "shape", ()), call.x.shape))
    cuts = _cuts(call, len(shape))
    axes = resolved_axes(call, len(shape))
    groups = [mesh.get_group(index) for index, cut in enumerate(cuts) if cut in axes]
    if groups:
        _shards.refuse_offsets(call, "shard another axis")
        if call.include_initial:
            raise ValueError(
                "include_initial is True, but a DTensor's first shard cannot grow: "
                "use exclusive, or pass the local shard"
            )
    size, placements = _result_layout(call, shape, cuts)
    local = _local_call(call, shape, cuts)
    if out is not None:
        check_out(out, DTensor, "a DTensor")
        if (out.device_mesh, out.shape, out.placements) != (mesh, size, placements):
            raise ValueError(
                f"out has shape {tuple(out.shape)} and placements {out.placements}: "
                f"it must have {tuple(size)} and {placements}, on the input's mesh"
            )
        local = local._replace(out=out.to_local())
    result = (
        _rank_autograd.run(local, Ranks(groups), replicated=True) if groups else dispatch(local)
    )
    if out is not None:
        torch.autograd.graph.increment_version(out)
        return out
    stride = tuple(math.prod(size[axis + 1 :]) for axis in range(len(size)))
    return DTensor.from_local(result.contiguous(), mesh, placements, shape=size, stride=stride)
