"""An integral image, which gives the sum over any box from its four corners: here, a box blur."""

import torch

import upsweep
from comparison import DEVICE, compare

WIDTH = 31

torch.manual_seed(0)
frames = torch.randint(0, 256, (2, 1080, 1920), dtype=torch.uint8, device=DEVICE)


def with_upsweep() -> torch.Tensor:
    # include_initial adds the row and the column of zeros that boxes at the border need.
    columns = upsweep.cumsum(frames, 1, dtype=torch.int32, include_initial=True)
    return upsweep.cumsum(columns, 2, dtype=torch.int32, include_initial=True)


def with_torch() -> torch.Tensor:
    table = frames.cumsum(1, dtype=torch.int32).cumsum(2, dtype=torch.int32)
    return torch.nn.functional.pad(table, (1, 0, 1, 0))


table = with_upsweep()
bands = table[:, WIDTH:] - table[:, :-WIDTH]
blurred = (bands[:, :, WIDTH:] - bands[:, :, :-WIDTH]) / WIDTH**2
print(f"first box: {blurred[0, 0, 0]:.3f}, directly {frames[0, :WIDTH, :WIDTH].float().mean():.3f}")

compare(with_torch().double(), upsweep=with_upsweep, torch=with_torch)
