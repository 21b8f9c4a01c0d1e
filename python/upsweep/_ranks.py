"""Calls on one rank's shard of a torch tensor: the collective, and the gradients."""

import math
import zlib
from typing import Any

import torch
import torch.distributed

from upsweep import _shards
from upsweep._call import FLAGS, Call, is_scalar
from upsweep._functions import sum as local_sum

# A message is a digest of the call, whether the shard has elements, and the total, in 64-bit words.
_HEADER_WORDS = 2
# Messages are padded to a multiple of this. Ranks that disagree then mostly send the same size,
# which a collective needs if it is to deliver the digests, and 4 KB costs no more than its latency.
_PADDING_WORDS = 512


class Ranks:
    """The holders of an axis's shards: a process group, or several that nest, outermost first."""

    def __init__(self, groups: list[Any]) -> None:
        self.groups = groups
        self.position, self.count = 0, 1
        for group in groups:
            rank, size = torch.distributed.get_rank(group), torch.distributed.get_world_size(group)
            if rank < 0:
                raise ValueError("group leaves this rank out: only its members may make the call")
            self.position, self.count = self.position * size + rank, self.count * size

    def is_first(self, call: Call) -> bool:
        return self.position == (self.count - 1 if call.reverse else 0)

    def exchange(self, call: Call, total: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Every rank's total, stacked in rank order, and whether any shard has an element."""
        description = _describe(call, total)
        digest = zlib.crc32(description.encode())
        words = math.ceil((_HEADER_WORDS + total.nbytes // 8) / _PADDING_WORDS) * _PADDING_WORDS
        messages = total.new_zeros(words, dtype=torch.int64)
        messages[0].fill_(digest)
        messages[1].fill_(call.x.numel() > 0)
        messages[_HEADER_WORDS:].view(total.dtype)[: total.numel()] = total.flatten()
        for group in reversed(self.groups):
            sent = messages
            messages = sent.new_empty(torch.distributed.get_world_size(group) * len(sent))
            torch.distributed.all_gather_into_tensor(messages, sent, group)
        messages = messages.view(self.count, words)
        self._check_agreement(messages[:, 0] == digest, description)
        totals = messages[:, _HEADER_WORDS:].view(total.dtype)[:, : total.numel()]
        return totals.reshape(self.count, *total.shape), messages[:, 1].any()

    def _check_agreement(self, agrees: torch.Tensor, description: str) -> None:
        rule = "all must give the same dtypes and options, and the same shape but for the axis"
        if agrees.is_cuda and torch.distributed.get_backend(self.groups[0]) != "gloo":
            # Reading the digests would wait for the GPU, as gloo has done already.
            torch._assert_async(agrees.all(), f"upsweep: the ranks disagree; {rule}")
        elif others := (~agrees).nonzero().flatten().tolist():
            raise ValueError(
                f"ranks {others} disagree with rank {self.position}, "
                f"which has {description}: {rule}"
            )


def _describe(call: Call, total: torch.Tensor) -> str:
    rank = max(operand.ndim for operand in (call.x, call.a) if isinstance(operand, torch.Tensor))
    lines = tuple(total.shape[: -1 if call.is_binary else None])
    flags = "".join(f", {flag}" for flag in FLAGS if getattr(call, flag))
    return (
        f"{call.operation} from {call.x.dtype} to {call.dtype} along "
        f"{_shards.resolved_axes(call, rank)}, leaving shape {lines}{flags}"
    )


def _detached(call: Call) -> Call:
    return call.with_arrays(lambda name, tensor: tensor.detach())


def _scan(call: Call, ranks: Ranks) -> tuple[torch.Tensor, Any]:
    """This rank's part of the result, and the state that it started from."""
    plain = _detached(call)
    totals, _ = ranks.exchange(call, _shards.total(plain))
    first = ranks.is_first(call)
    start = call.initial
    if not first:
        earlier = totals[ranks.position + 1 :].flip(0) if call.reverse else totals[: ranks.position]
        start = _shards.carry(call, earlier, plain.initial)
    return _shards.scan(call, start, first=first), start


def _sum(call: Call, ranks: Ranks) -> torch.Tensor:
    totals, has_elements = ranks.exchange(call, _shards.total(_detached(call)))
    total = torch.where(has_elements, local_sum(totals, 0), 0)
    result: torch.Tensor = local_sum(total, (), dtype=call.dtype, out=call.out)
    return result


def _like(gradient: torch.Tensor, was_complex: bool) -> torch.Tensor:
    """Autograd narrows a gradient and undoes broadcasting, but will not make it real."""
    return gradient if was_complex else gradient.real


def _is_complex(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_complex()


class _Cumsum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any, initial: Any, call: Call, ranks: Ranks) -> Any:
        context.call, context.ranks = call._replace(x=None, initial=None), ranks
        context.complex = _is_complex(x), _is_complex(initial)
        return _scan(call._replace(x=x, initial=initial), ranks)[0]

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        call, ranks = context.call, context.ranks
        back = call._replace(x=gradient, reverse=not call.reverse, include_initial=False)
        of_x = _like(run(back, ranks), context.complex[0])
        if call.include_initial and ranks.is_first(call):
            of_x = of_x.narrow(call.axis, 0 if call.reverse else 1, of_x.shape[call.axis] - 1)
        of_initial = None
        if context.needs_input_grad[1]:
            of_initial = local_sum(_like(gradient, context.complex[1]), call.axis)
        return of_x, of_initial, None, None


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any, call: Call, ranks: Ranks, replicated: bool) -> Any:
        context.call, context.ranks = call._replace(x=None), ranks
        context.shape, context.complex, context.replicated = x.shape, x.is_complex(), replicated
        return _sum(call._replace(x=x), ranks)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        call = context.call
        if not context.replicated:
            gradient = run(call._replace(x=gradient, axis=(), keepdims=False), context.ranks)
        axes = _shards.resolved_axes(call, len(context.shape))
        kept = [1 if axis in axes else extent for axis, extent in enumerate(context.shape)]
        gradient = _like(gradient, context.complex).reshape(kept)
        return gradient.expand(context.shape), None, None, None


class _LinearScan(torch.autograd.Function):
    """Also returns the state that the shard started from, which the gradient of `a` depends on."""

    @staticmethod
    def forward(context: Any, a: Any, b: Any, initial: Any, call: Call, ranks: Ranks) -> Any:
        context.call, context.ranks = call._replace(x=None, a=None, initial=None), ranks
        states, start = _scan(call._replace(x=b, a=a, initial=initial), ranks)
        shape = list(states.shape)
        del shape[call.axis]
        entry = states.new_zeros(shape)
        if start is not None:
            entry[...] = start
        entry = entry.unsqueeze(call.axis).clone()
        context.scalar = a if is_scalar(a) else None
        kept = (states, entry) if context.needs_input_grad[0] else (None, None)
        context.save_for_backward(None if is_scalar(a) else a, *kept)
        return states, entry

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor, of_entry: torch.Tensor) -> Any:
        call, ranks, (a, states, entry) = context.call, context.ranks, context.saved_tensors
        axis, length = call.axis, gradient.shape[call.axis]
        back = call._replace(reverse=not call.reverse)
        if a is None and not context.needs_input_grad[2]:
            return None, run(back._replace(a=context.scalar, x=gradient), ranks), None, None, None

        def joined(earlier: torch.Tensor, later: torch.Tensor) -> torch.Tensor:
            return torch.cat([later, earlier] if call.reverse else [earlier, later], axis)

        # Going back, a step is multiplied by the next step's `a`, which may be on another rank. So
        # each shard gets one more step, for its entry state, and takes what arrives as it is.
        if a is None:
            a, back = (
                gradient.new_full((), context.scalar, dtype=torch.float64),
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
        if context.needs_input_grad[2]:
            of_initial = adjoint.select(axis, length if call.reverse else 0)
            if not ranks.is_first(call):
                of_initial = of_initial.masked_fill(of_initial.new_ones((), dtype=torch.bool), 0)
        return of_a, of_b, of_initial, None, None


def run(call: Call, ranks: Ranks, *, replicated: bool = False) -> Any:
    """Runs a checked call that names its dtype and, for a scan, its axis from the front.

    A sum is `replicated` if the ranks' copies stand for one value, with the same gradient on each.
    """
    if call.out is not None:
        return _sum(call, ranks) if call.operation == "sum" else _scan(call, ranks)[0]
    if call.operation == "sum":
        return _Sum.apply(call.x, call, ranks, replicated)
    if call.operation == "cumsum":
        return _Cumsum.apply(call.x, call.initial, call, ranks)
    return _LinearScan.apply(call.a, call.x, call.initial, call, ranks)[0]
