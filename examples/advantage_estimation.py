"""Generalised advantage estimation over a rollout in which episodes end at any step."""

import torch

import upsweep
from comparison import DEVICE, compare

DISCOUNT, TRACE_DECAY = 0.99, 0.95
STEPS, ENVIRONMENTS = 2048, 256

torch.manual_seed(0)
rewards = torch.randn(STEPS, ENVIRONMENTS, device=DEVICE)
values = torch.randn(STEPS + 1, ENVIRONMENTS, device=DEVICE)
goes_on = torch.rand(STEPS, ENVIRONMENTS, device=DEVICE) > 0.01

surprises = rewards + DISCOUNT * goes_on * values[1:] - values[:-1]
# A zero where an episode ends keeps the next episode's advantage out of it.
carried = DISCOUNT * TRACE_DECAY * goes_on


def with_loop(carried: torch.Tensor, surprises: torch.Tensor) -> torch.Tensor:
    advantages = torch.empty_like(surprises)
    later = torch.zeros_like(surprises[0])
    for step in reversed(range(STEPS)):
        advantages[step] = later = surprises[step] + carried[step] * later
    return advantages


compare(
    with_loop(carried.double(), surprises.double()),
    upsweep=lambda: upsweep.linear_scan(carried, surprises, 0, reverse=True),
    torch=lambda: with_loop(carried, surprises),
)
