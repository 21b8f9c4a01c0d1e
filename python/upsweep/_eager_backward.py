"""A recurrence's backward pass where torch neither records nor traces it.

The general rule delays `a` and the states by a step. A compiler fuses most of that away, but eager
code would copy both arrays, so this works on slices of them instead.
"""

from collections.abc import Collection
from typing import Any

import torch

from upsweep import _core, _gradients
from upsweep._call import Call
from upsweep._tracing import Framework, padded


def cotangents(
    framework: Framework, call: Call, result: Any, gradient: Any, wanted: Collection[str]
) -> dict[str, Any] | None:
    """What _gradients.cotangents gives, or None if the call is not one that gains."""
    if (
        call.operation != "linear_scan"
        or call.offsets is not None
        or not isinstance(call.a, torch.Tensor)
        or torch.is_grad_enabled()
        or type(gradient) is not torch.Tensor
        or ("a" in wanted and type(result) is not torch.Tensor)
        or gradient.shape[call.axis] < 2
    ):
        return None
    adjoint = _adjoint(call, gradient)
    if adjoint is None:
        return None
    whole = {"x": adjoint}
    if "a" in wanted:
        whole["a"] = _of_factors(framework, call, result, adjoint)
    if "initial" in wanted:
        whole["initial"] = _gradients.of_initial(framework, call, adjoint)
    return {
        name: _gradients.reduced(framework, whole[name], getattr(call, name)) for name in wanted
    }


def _adjoint(call: Call, gradient: torch.Tensor) -> Any:
    """The last step's gradient starts a scan of the others. None unless the tensors are plain."""
    axis, others = call.axis, gradient.shape[call.axis] - 1
    last, earlier, later = (0, 1, 0) if call.reverse else (others, 0, 1)
    a = call.a.reshape(padded(tuple(call.a.shape), gradient.ndim))
    adjoint = torch.empty(gradient.shape, dtype=call.dtype, device=gradient.device)
    backward = call._replace(
        x=gradient.narrow(axis, earlier, others),
        a=a if a.shape[axis] == 1 else a.narrow(axis, later, others),
        initial=gradient.select(axis, last),
        out=adjoint.narrow(axis, earlier, others),
        reverse=not call.reverse,
    )
    if _core.run_if_plain(backward) is None:
        return None
    adjoint.select(axis, last).copy_(backward.initial)
    return adjoint


def _of_factors(framework: Framework, call: Call, result: Any, adjoint: torch.Tensor) -> Any:
    """Each adjoint times the state before it.

    The arrays are multiplied as vectors, which torch does fastest. That pairs the first step of a
    line with the last of another, so first steps are then done again.
    """
    shift = adjoint.stride(call.axis)
    heads, tails = slice(None, -shift), slice(shift, None)
    steps, before = (heads, tails) if call.reverse else (tails, heads)
    product = torch.empty_like(adjoint)
    torch.mul(adjoint.view(-1)[steps], result.reshape(-1)[before], out=product.view(-1)[steps])

    def first(array: Any) -> Any:
        return array.narrow(call.axis, -1 if call.reverse else 0, 1)

    opening = _gradients.states_before(framework, call, first(result))
    torch.mul(first(adjoint), opening, out=first(product))
    return product
