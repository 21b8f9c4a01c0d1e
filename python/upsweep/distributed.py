"""cumsum, sum and linear_scan along an axis that torch.distributed ranks hold in shards.

Each takes this rank's shard and the `group` whose ranks hold the others, in order, or else a
DTensor. Shards may be uneven or empty. Every rank must make the same call, and the ranks exchange
only their totals, in one all-gather.
"""

from typing import Any

import torch
from torch.distributed.tensor import DTensor

from upsweep import _dtensor, _rank_autograd, _shards
from upsweep._call import Call, check_out, normalized, resolved_axes, type_name
from upsweep._dispatch import dispatch
from upsweep._functions import Axes, Axis, _either
from upsweep._ranks import Ranks
from upsweep.torch_ops import with_own_dtype

__all__ = ["cumsum", "linear_scan", "sum"]


def cumsum(
    x: torch.Tensor,
    /,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    initial: Any = None,
    offsets: Any = None,
    dim: Axis = None,
    group: Any = None,
) -> Any:
    """This rank's shard of `upsweep.cumsum` of the whole array.

    `initial` starts the whole scan, and is the same on every rank. With `include_initial`, the
    first rank's shard grows by one. If rank 0 has [1, 2] and rank 1 has [3], they get [1, 3] and
    [6] from:

        upsweep.distributed.cumsum(shard)
    """
    axis = axis if dim is None else _either("axis", axis, "dim", dim)
    call = Call("cumsum", x, None, axis, dtype, out, initial, offsets, exclusive, reverse)
    return _run(call._replace(include_initial=include_initial), group)


def sum(
    x: torch.Tensor,
    /,
    axis: Axes = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    offsets: Any = None,
    dim: Axes = None,
    keepdim: bool | None = None,
    group: Any = None,
) -> Any:
    """`upsweep.sum` of the whole array, with the same bits on every rank.

    If rank 0 has [1, 2] and rank 1 has [3], both get 6 from:

        upsweep.distributed.sum(shard)
    """
    axis = axis if dim is None else _either("axis", axis, "dim", dim)
    keepdims = keepdims if keepdim is None else _either("keepdims", keepdims, "keepdim", keepdim)
    return _run(Call("sum", x, None, axis, dtype, out, offsets=offsets, keepdims=keepdims), group)


def linear_scan(
    a: Any,
    b: torch.Tensor,
    /,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    reverse: bool = False,
    initial: Any = None,
    offsets: Any = None,
    dim: Axis = None,
    group: Any = None,
) -> Any:
    """This rank's shard of `upsweep.linear_scan` of the whole arrays.

    If rank 0 has [1., 2.] and rank 1 has [3.], they get [1, 2.5] and [4.25] from:

        upsweep.distributed.linear_scan(0.5, shard)
    """
    axis = axis if dim is None else _either("axis", axis, "dim", dim)
    call = Call("linear_scan", b, a, axis, dtype, out, initial, offsets, reverse=reverse)
    return _run(call, group)


def _stand_in(name: str, value: Any) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} is a {type_name(value)}: across ranks it must be a torch tensor")
    extent = 1 if name in ("initial", "offsets") else 0
    return torch.zeros((extent,) * value.ndim, dtype=value.dtype, device="cpu")


def _has_gradient(tensor: torch.Tensor) -> bool:
    tangent = torch.autograd.forward_ad.unpack_dual(tensor).tangent
    return tangent is not None or (tensor.requires_grad and torch.is_grad_enabled())


def _checked(call: Call) -> Call:
    """The call with its dtype and axis spelled out, found by running it on empty tensors."""
    call = normalized(call)
    rehearsal = call.with_arrays(_stand_in)._replace(out=None)
    result = dispatch(rehearsal)
    if call.out is not None:
        check_out(call.out, torch.Tensor, "a torch tensor")
        out = result.new_empty(result.shape, dtype=call.out.dtype)
        result = dispatch(rehearsal._replace(out=out))
        if any(map(_has_gradient, (call.out, *call.arrays().values()))):
            raise ValueError("out is given, but a tensor has a gradient: use the returned value")
    # Under autocast, the dtype also depends on the device, which the stand-ins do not share.
    call = call._replace(dtype=with_own_dtype(call).dtype or result.dtype)
    if call.operation == "sum":
        return call
    if call.x.ndim == 0:
        raise ValueError(f"{call.name_of('x')} has no dimensions: a shard needs the scanned axis")
    return call._replace(axis=resolved_axes(call, result.ndim)[0])


def _run(call: Call, group: Any) -> Any:
    call = _checked(call)
    if isinstance(call.x, DTensor):
        if group is not None:
            raise ValueError("group is given, but a DTensor has its own mesh: leave it out")
        return _dtensor.run(call)
    if any(isinstance(value, DTensor) for value in (call.out, *call.arrays().values())):
        raise TypeError(f"{call.name_of('x')} is a local shard, so no other may be a DTensor")
    _shards.refuse_offsets(call, "for segments within a shard, call upsweep's own function")
    return _rank_autograd.run(call, Ranks([group]))
