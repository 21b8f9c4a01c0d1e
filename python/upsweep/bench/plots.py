"""Charts of results. Only this module needs matplotlib."""

import bisect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from upsweep.bench.report import CLOCKS, conditions, grouped, timed, times_copy
from upsweep.bench.results import Result
from upsweep.bench.suites import SWEEP_EXTENTS
from upsweep.bench.workload import is_inexact

# Okabe and Ito's colours, with a marker each so that colour is never the only cue.
PEER_STYLES = {
    "torch": ("#D55E00", "s"),
    "compile": ("#E69F00", "D"),
    "cupy": ("#009E73", "^"),
    "jax": ("#CC79A7", "v"),
    "numpy": ("#56B4E9", "P"),
    "scipy": ("#777777", "X"),
}
UPSWEEP_COLOUR = "#0B3C8C"

SETTINGS = {
    "font.size": 9,
    # Labels hold users' text, in which a dollar sign is not mathematics.
    "text.parse_math": False,
    # Small files, which change only when the results do.
    "svg.fonttype": "none",
    "svg.hashsalt": "upsweep",
}


def dot_chart(results: list[Result], value: Callable[[Result], float], quantity: str) -> Figure:
    """One line for each workload, with a mark for each implementation."""
    if not results:
        raise ValueError(f"no result has a figure for {quantity}")
    rows = {workload: row for row, workload in enumerate(grouped(results, lambda r: r.workload))}
    figure = Figure(figsize=(9, 1.4 + 0.2 * len(rows)), layout="constrained")
    axes = figure.subplots()
    interfaces = 0
    for implementation, own in grouped(results, lambda result: result.implementation).items():
        colour, marker = PEER_STYLES.get(implementation.library, ("black", "*"))
        if implementation.is_upsweep:
            colour, marker = UPSWEEP_COLOUR, marker if interfaces else "o"
            interfaces += 1
        clock = "" if own[0].clock == results[0].clock else f" ({CLOCKS[own[0].clock]})"
        axes.scatter(
            [value(result) for result in own],
            [rows[result.workload] for result in own],
            s=24,
            color=colour,
            marker=marker,
            label=f"{implementation}{clock}",
            zorder=3 + implementation.is_upsweep,
        )
    axes.set(xscale="log", xlabel=quantity, ylim=(len(rows) - 0.4, -0.6))
    axes.set_yticks(range(len(rows)), map(str, rows), fontsize=8)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.grid(color="#E5E5E5")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(conditions(results[0]), fontsize=9)
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    return figure


def peers_chart(results: list[Result]) -> Figure:
    figure = dot_chart(results, times_copy, "time over a copy of the same bytes")
    figure.axes[0].axvline(1, color="black", linewidth=0.8)
    return figure


def error_chart(results: list[Result]) -> Figure:
    rounded = [result for result in results if result.error and is_inexact(result.workload.result)]
    return dot_chart(rounded, lambda result: result.error or 0, "largest error over largest result")


def heat_map(axes: Any, results: list[Result], norm: LogNorm) -> Any:
    cells = {}
    for result in results:
        _, length, inner = result.workload.folded
        # A single slab's length is off the grid, and takes the next free cell in its row.
        cell = tuple(bisect.bisect(SWEEP_EXTENTS, extent / 2) for extent in (inner, length))
        cells[cell] = times_copy(result)
    grid = numpy.full([1 + max(indices) for indices in zip(*cells, strict=True)], math.nan)
    for (row, column), ratio in cells.items():
        grid[row, column] = ratio
        text = f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:.0f}"
        colour = "white" if norm(ratio) > 0.5 else "black"
        axes.text(column, row, text, ha="center", va="center", fontsize=5, color=colour)
    image = axes.imshow(grid, origin="lower", norm=norm, cmap="magma_r", aspect="auto")
    rows, columns = grid.shape
    axes.set_xticks(range(0, columns, 2), SWEEP_EXTENTS[:columns:2], rotation=45, ha="right")
    axes.set_yticks(range(0, rows, 2), SWEEP_EXTENTS[:rows:2])
    axes.tick_params(labelsize=7)
    axes.set(xlabel="length", ylabel="inner")
    axes.spines[["top", "right"]].set_visible(False)
    return image


def sweep_chart(results: list[Result]) -> Figure:
    """A heat map over length and inner extent: kinds of call down, implementations across."""
    kinds = grouped(results, lambda result: (result.workload.op, result.workload.dtype))
    names = list(grouped(results, lambda result: result.implementation))
    figure = Figure(figsize=(1 + 4.6 * len(names), 0.4 + 3.6 * len(kinds)), layout="constrained")
    panels = figure.subplots(len(kinds), len(names), squeeze=False)
    norm = LogNorm(1, min(100, max(2, *map(times_copy, results))), clip=True)
    for row, ((op, dtype), kind) in zip(panels, kinds.items(), strict=True):
        columns = grouped(kind, lambda result: result.implementation)
        for axes, name in zip(row, names, strict=True):
            if name not in columns:
                axes.set_visible(False)
                continue
            image = heat_map(axes, columns[name], norm)
            worst = max(map(times_copy, columns[name]))
            axes.set_title(f"{name}: {op} of {dtype}, at worst {worst:.2f}x", fontsize=9)
        bar = figure.colorbar(image, ax=row, label="time over a copy's", format="{x:g}")
        bar.minorticks_off()
    figure.suptitle(conditions(results[0]), fontsize=9)
    return figure


def draw(chart: str, results: list[Result], path: Path) -> None:
    results = timed(results)
    if not results:
        raise ValueError("there is no timed result to draw")
    if len({result.hardware for result in results}) > 1:
        raise ValueError("the results come from several machines: draw one at a time")
    charts = {"peers": peers_chart, "sweep": sweep_chart, "error": error_chart}
    with matplotlib.rc_context(SETTINGS):  # type: ignore[arg-type]
        undated = {"Date": None} if path.suffix == ".svg" else None
        charts[chart](results).savefig(path, dpi=150, metadata=undated)
