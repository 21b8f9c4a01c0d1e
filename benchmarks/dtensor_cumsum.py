"""Times upsweep.distributed.cumsum beside DTensor's cumsum along a sharded axis, on the CPU."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed
from torch.distributed.tensor import DTensor, Shard, init_device_mesh

import upsweep.distributed
from upsweep.bench.devices import processor_name

# Shapes of float32 tensors, sharded and scanned along the first axis.
SHAPES = [(2**26,), (2**18, 64), (2**20,)]

SCANS: dict[str, Callable[..., Any]] = {
    "upsweep": upsweep.distributed.cumsum,
    "DTensor": torch.cumsum,
}


def seconds_for_all_ranks(scan: Callable[..., Any], x: DTensor) -> float:
    torch.distributed.barrier()
    start = time.perf_counter()
    scan(x, 0)
    torch.distributed.barrier()
    return time.perf_counter() - start


def run_rank(rank: int, ranks: int, repeats: int, store: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    torch.distributed.init_process_group("gloo", f"file://{store}", world_size=ranks, rank=rank)
    mesh = init_device_mesh("cpu", (ranks,))
    for length, *others in SHAPES:
        x = DTensor.from_local(torch.rand(length // ranks, *others), mesh, [Shard(0)])
        for name, scan in SCANS.items():
            _, *times = (seconds_for_all_ranks(scan, x) for _ in range(repeats + 1))
            if rank == 0:
                print(f"{tuple(x.shape)!s:<16}{name:<10}{statistics.median(times) * 1e3:8.1f} ms")
    torch.distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{processor_name()}, gloo, {arguments.ranks} ranks of one thread")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as directory:
        settings = (arguments.ranks, arguments.repeats, f"{directory}/store")
        torch.multiprocessing.spawn(run_rank, settings, arguments.ranks)


if __name__ == "__main__":
    main()
