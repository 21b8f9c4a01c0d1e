"""Times upsweep.cumsum beside dask.array.cumsum, on one local cluster."""

import argparse
import functools
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import dask.array
from distributed import Client, LocalCluster, wait

import upsweep
from upsweep.bench.devices import processor_name

# Shape and chunks of float32 arrays, scanned along the first axis.
CASES = [((2**26,), (2**22,)), ((2**20, 64), (2**16, 64)), ((2**24,), (2**16,))]

SCANS: dict[str, Callable[[Any], Any]] = {
    "upsweep": functools.partial(upsweep.cumsum, axis=0),
    "dask, sequential": functools.partial(dask.array.cumsum, axis=0),
    "dask, blelloch": functools.partial(dask.array.cumsum, axis=0, method="blelloch"),
}


def seconds_to_persist(client: Client, scan: Callable[[Any], Any], x: Any) -> float:
    """From building the graph until the whole result is in the workers' memory."""
    # The last run's result has the same keys, and would be reused if it were still there.
    while len(client.who_has()) > x.npartitions:
        time.sleep(0.02)
    start = time.perf_counter()
    result = scan(x).persist()
    wait(result)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{processor_name()}, {arguments.workers} workers of one thread")
    with (
        LocalCluster(
            n_workers=arguments.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        for shape, chunks in CASES:
            x = dask.array.random.default_rng(0).random(shape, "float32", chunks=chunks).persist()
            exact = x.cumsum(0, dtype="float64")
            errors = dask.compute(
                *((abs(scan(x) - exact) / exact).max() for scan in SCANS.values())
            )
            print(f"{shape} in {x.npartitions} chunks")
            for (name, scan), error in zip(SCANS.items(), errors, strict=True):
                times = [seconds_to_persist(client, scan, x) for _ in range(arguments.repeats)]
                print(f"  {name:<18}{statistics.median(times) * 1e3:8.0f} ms   error {error:.1e}")


if __name__ == "__main__":
    main()
