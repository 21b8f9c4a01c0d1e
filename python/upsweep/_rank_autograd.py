"""Calls across ranks as autograd sees them. A backward pass is such a call too."""

from typing import Any

import torch

from upsweep import _ranks
from upsweep._call import Call, is_scalar, resolved_axes
from upsweep._gradients import cotangents, reduced
from upsweep._ranks import Ranks
from upsweep.torch_ops import TORCH, outlined, without_autocast


def _of_gradient(call: Call, gradient: torch.Tensor) -> Call:
    """The call on its result's gradient, in a dtype that holds the input's too."""
    dtype = torch.promote_types(gradient.dtype, call.x.dtype)
    return call._replace(x=gradient, dtype=dtype, initial=None, include_initial=False)


class _Cumsum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any, initial: Any, call: Call, ranks: Ranks) -> Any:
        context.call, context.ranks = outlined(call), ranks
        return _ranks.scan(call._replace(x=x, initial=initial), ranks)[0]

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        call, ranks = context.call, context.ranks
        of_x = run(_of_gradient(call, gradient)._replace(reverse=not call.reverse), ranks)
        if call.include_initial and ranks.is_first(call):
            of_x = of_x.narrow(call.axis, 0 if call.reverse else 1, of_x.shape[call.axis] - 1)
        of_initial = None
        if context.needs_input_grad[1]:
            of_initial = cotangents(TORCH, call, None, gradient, ["initial"])["initial"]
        return TORCH.cast(of_x, call.x.dtype), of_initial, None, None


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any, call: Call, ranks: Ranks, replicated: bool) -> Any:
        context.call, context.ranks, context.replicated = outlined(call), ranks, replicated
        return _ranks.sum(call._replace(x=x), ranks)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        call = context.call
        if not context.replicated:
            across = _of_gradient(call, gradient)._replace(axis=(), keepdims=False)
            gradient = run(across, context.ranks)
        call = call._replace(axis=resolved_axes(call, len(call.x.shape)))
        return cotangents(TORCH, call, None, gradient, ["x"])["x"], None, None, None


class _LinearScan(torch.autograd.Function):
    """Also returns the state that the shard started from, which the gradient of `a` depends on."""

    @staticmethod
    def forward(context: Any, a: Any, b: Any, initial: Any, call: Call, ranks: Ranks) -> Any:
        context.call, context.ranks = outlined(call), ranks
        states, start = _ranks.scan(call._replace(x=b, a=a, initial=initial), ranks)
        shape = list(states.shape)
        del shape[call.axis]
        entry = states.new_zeros(shape)
        if start is not None:
            entry[...] = start
        entry = entry.unsqueeze(call.axis).clone()
        kept = (states, entry) if context.needs_input_grad[0] else (None, None)
        context.save_for_backward(None if is_scalar(a) else a, *kept)
        return states, entry

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor, of_entry: torch.Tensor) -> Any:
        call, ranks, (a, states, entry) = context.call, context.ranks, context.saved_tensors
        axis, length = call.axis, gradient.shape[call.axis]
        back = call._replace(reverse=not call.reverse, initial=None)
        if a is None and not context.needs_input_grad[2]:
            return None, run(back._replace(x=gradient), ranks), None, None, None

        def joined(earlier: torch.Tensor, later: torch.Tensor) -> torch.Tensor:
            with without_autocast():
                return torch.cat([later, earlier] if call.reverse else [earlier, later], axis)

        # Going back, a step is multiplied by the next step's `a`, which may be on another rank. So
        # each shard gets one more step, for its entry state, and takes what arrives as it is.
        if a is None:
            a, back = (
                gradient.new_full((), call.a, dtype=torch.float64),
                back._replace(dtype=torch.float64),
            )
        shape = [1] * (gradient.ndim - a.ndim) + list(a.shape)
        one = a.new_ones([*shape[:axis], 1, *shape[axis + 1 :]], dtype=back.dtype)
        shape[axis] = length
        factors = joined(a.to(back.dtype).expand(shape), one)
        adjoint = run(back._replace(a=factors, x=joined(of_entry, gradient)), ranks)

        of_a = of_initial = None
        of_b = adjoint.narrow(axis, 0 if call.reverse else 1, length)
        if context.needs_input_grad[0]:
            of_a = of_b * joined(entry, states).narrow(axis, 1 if call.reverse else 0, length)
            of_a = reduced(TORCH, of_a, call.a)
        if context.needs_input_grad[2]:
            of_initial = adjoint.select(axis, length if call.reverse else 0)
            if not ranks.is_first(call):
                of_initial = of_initial.masked_fill(of_initial.new_ones((), dtype=torch.bool), 0)
            of_initial = reduced(TORCH, of_initial, call.initial)
        return of_a, reduced(TORCH, of_b, call.x), of_initial, None, None


def run(call: Call, ranks: Ranks, *, replicated: bool = False) -> Any:
    """Runs a checked call that names its dtype and, for a scan, its axis from the front.

    A sum is `replicated` if the ranks' copies stand for one value, with the same gradient on each.
    """
    if call.out is not None:
        return _ranks.sum(call, ranks) if call.operation == "sum" else _ranks.scan(call, ranks)[0]
    if call.operation == "sum":
        return _Sum.apply(call.x, call, ranks, replicated)
    if call.operation == "cumsum":
        return _Cumsum.apply(call.x, call.initial, call, ranks)
    return _LinearScan.apply(call.a, call.x, call.initial, call, ranks)[0]
