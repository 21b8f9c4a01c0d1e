"""Calls on one rank's shard of a torch tensor, and the collective that joins them."""

import math
import zlib
from typing import Any

import torch
import torch.distributed

from upsweep import _shards
from upsweep._call import FLAGS, Call, resolved_axes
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
        f"{resolved_axes(call, rank)}, leaving shape {lines}{flags}"
    )


def _detached(call: Call) -> Call:
    return call.with_arrays(lambda name, tensor: tensor.detach())


def scan(call: Call, ranks: Ranks) -> tuple[torch.Tensor, Any]:
    """This rank's part of the result, and the state that it started from."""
    plain = _detached(call)
    totals, _ = ranks.exchange(call, _shards.total(plain))
    first = ranks.is_first(call)
    start = call.initial
    if not first:
        earlier = totals[ranks.position + 1 :].flip(0) if call.reverse else totals[: ranks.position]
        start = _shards.carry(call, earlier, plain.initial)
    return _shards.scan(call, start, first=first), start


def sum(call: Call, ranks: Ranks) -> torch.Tensor:
    totals, has_elements = ranks.exchange(call, _shards.total(_detached(call)))
    total = torch.where(has_elements, local_sum(totals, 0), 0)
    result: torch.Tensor = local_sum(total, (), dtype=call.dtype, out=call.out)
    return result
