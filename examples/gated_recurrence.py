"""A gated recurrent layer, as in minGRU, that learns to hold on to the last marked value."""

import torch

import upsweep
from comparison import DEVICE, compare


class GatedRecurrence(torch.nn.Module):
    """h[t] = (1 - gate[t]) * h[t - 1] + gate[t] * candidate[t], on [batch, time, channels]."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.project = torch.nn.Linear(inputs, 2 * channels)
        self.start = torch.nn.Parameter(torch.zeros(channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logit, candidate = self.project(x).chunk(2, -1)
        gate = logit.sigmoid()
        return upsweep.linear_scan(1 - gate, gate * candidate, 1, initial=self.start)


def with_loop(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    states = [torch.zeros_like(b[:, 0])]
    for kept, added in zip(a.unbind(1), b.unbind(1), strict=True):
        states.append(kept * states[-1] + added)
    return torch.stack(states[1:], 1)


torch.manual_seed(0)
signal = torch.randn(16, 256, 1, device=DEVICE)
marks = (torch.rand_like(signal) < 0.1).float()
target = with_loop(1 - marks, marks * signal)

model = torch.nn.Sequential(GatedRecurrence(2, 16), torch.nn.Linear(16, 1)).to(DEVICE)
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
for step in range(61):
    loss = torch.nn.functional.mse_loss(model(torch.cat([signal, marks], -1)), target)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0:
        print(f"step {step:2}   loss {loss.item():.4f}")

print("gradient of the gates")
a, b = torch.rand(2, 16, 1024, 64, device=DEVICE)
a.requires_grad_()
wide = a.detach().double().requires_grad_()
compare(
    torch.autograd.grad(with_loop(wide, b.double()).sum(), wide)[0],
    upsweep=lambda: torch.autograd.grad(upsweep.linear_scan(a, b, 1).sum(), a)[0],
    torch=lambda: torch.autograd.grad(with_loop(a, b).sum(), a)[0],
)
