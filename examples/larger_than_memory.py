"""Scans a file several times larger than a Dask cluster's memory, into another file."""

import argparse
import re
import tempfile
import time
from pathlib import Path
from typing import Any

import dask.array
import numpy
from distributed import Client, LocalCluster

import upsweep

WORKERS = 2
LIMIT_MEBIBYTES = 320
CHUNK = 2**21  # 8 MiB of float32.


def make_file(path: Path, chunks: int) -> float:
    """Writes random values, and returns their total."""
    generator = numpy.random.default_rng(0)
    total = 0.0
    with path.open("wb") as file:
        for _ in range(chunks):
            values = generator.random(CHUNK, numpy.float32)
            total += values.sum(dtype=numpy.float64)
            values.tofile(file)
    return total


def read_chunk(path: Path, block_id: tuple[int]) -> Any:
    return numpy.fromfile(path, numpy.float32, CHUNK, offset=4 * CHUNK * block_id[0])


def write_chunk(sums: Any, path: Path, block_id: tuple[int]) -> Any:
    """Returns only the chunk's last sum, so that the rest can be dropped."""
    with path.open("r+b") as file:
        file.seek(4 * CHUNK * block_id[0])
        sums.tofile(file)
    return sums[-1:].copy()


def peak_mebibytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gibibytes", type=float, default=4, help="the size of each file")
    parser.add_argument("--directory", help="where the files go for the time of the run")
    arguments = parser.parse_args()
    chunks = max(1, round(arguments.gibibytes * 2**30 / (4 * CHUNK)))

    with (
        tempfile.TemporaryDirectory(dir=arguments.directory) as directory,
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=LIMIT_MEBIBYTES * 2**20,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=directory,
        ) as cluster,
        Client(cluster) as client,
    ):
        source, target = Path(directory, "values"), Path(directory, "sums")
        total = make_file(source, chunks)
        target.touch()

        meta = numpy.empty(0, numpy.float32)
        values = dask.array.map_blocks(read_chunk, source, chunks=((CHUNK,) * chunks,), meta=meta)
        sums = upsweep.cumsum(values)
        start = time.perf_counter()
        sums.map_blocks(write_chunk, target, chunks=(1,), meta=meta).compute()
        seconds = time.perf_counter() - start

        last = float(numpy.memmap(target, numpy.float32, "r")[-1])
        spilled = client.run(lambda dask_worker: dask_worker.data.cumulative_metrics)
        spills = sum(metrics.get(("disk-write", "count"), 0) for metrics in spilled.values())
        print(f"scanned: {target.stat().st_size // 2**20} MiB in {seconds:.1f} s")
        print(f"peak of a worker: {max(client.run(peak_mebibytes).values())} MiB")
        print(f"its limit: {LIMIT_MEBIBYTES} MiB")
        print(f"results spilled to disk: {spills:.0f}")
        print(f"relative error of the last sum: {abs(last - total) / total:.1e}")


if __name__ == "__main__":
    main()
