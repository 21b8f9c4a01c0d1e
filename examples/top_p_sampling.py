"""Nucleus sampling: draw each next token from the likeliest ones that hold 90% of the mass."""

import torch

import upsweep
from comparison import DEVICE, compare

torch.manual_seed(0)
logits = 3 * torch.randn(16, 128_256, device=DEVICE)
probabilities, tokens = logits.softmax(-1).sort(descending=True)

# A token stays if the likelier ones have not reached 90% yet, so the first always does.
mass_before = upsweep.cumsum(probabilities, dim=-1, exclusive=True)
nucleus = mass_before < 0.9
chosen = tokens.gather(-1, torch.multinomial(probabilities * nucleus, 1))
print(f"drew {chosen[:3, 0].tolist()}, from {upsweep.sum(nucleus, -1)[:3].tolist()} candidates")

compare(
    probabilities.double().cumsum(-1) - probabilities,
    upsweep=lambda: upsweep.cumsum(probabilities, dim=-1, exclusive=True),
    torch=lambda: probabilities.cumsum(-1) - probabilities,
)
