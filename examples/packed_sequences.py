"""Sequences packed end to end: their offsets, each token's position, and each sequence's mean."""

import torch

import upsweep
from comparison import DEVICE, compare

torch.manual_seed(0)
lengths = torch.randint(1, 100, (4096,), dtype=torch.int32, device=DEVICE)

# The cu_seqlens that attention kernels take: a leading zero, and still int32.
offsets = upsweep.cumsum(lengths, dtype=torch.int32, include_initial=True)
tokens = torch.rand(int(offsets[-1]), 32, device=DEVICE)
ones = torch.ones(1, dtype=torch.int32, device=DEVICE).expand(len(tokens))
positions = upsweep.cumsum(ones, offsets=offsets, exclusive=True)
print(f"offsets {offsets[:3].tolist()}, last position of the first {positions[offsets[1] - 1]}")

print("offsets")
compare(
    torch.nn.functional.pad(lengths.double().cumsum(0), (1, 0)),
    upsweep=lambda: upsweep.cumsum(lengths, dtype=torch.int32, include_initial=True),
    torch=lambda: torch.nn.functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0)),
)
print("mean of each sequence")
compare(
    torch.segment_reduce(tokens.double(), "mean", offsets=offsets),
    upsweep=lambda: upsweep.sum(tokens, 0, offsets=offsets) / lengths[:, None],
    torch=lambda: torch.segment_reduce(tokens, "mean", offsets=offsets),
)
