"""The options of `upsweep bench`, and the workloads that they select."""

import argparse
import math
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from upsweep.bench import suites
from upsweep.bench.workload import OPTIONS, Workload, parse_shape

PEERS = ("torch", "compile", "cupy", "jax", "numpy", "scipy")
INTERFACES = PEERS[:-1]

SUITES = {
    "jobs": "the three GPU MODE problems (the default)",
    "sizes": "the same, from small to large",
    "table": "shapes that users bring, or those of --workloads",
    "operators": "uneven segments, and more recurrences",
    "sweep": "a grid of [outer, length, inner] at 2^26 elements",
    "random": "random [outer, length, inner] at 2^26 elements",
    "small": "host time of small calls that allocate their result",
}
# These have so many rows that by default they take fewer samples and no peers.
LONG_SUITES = ("sweep", "random")
LONG_SUITE_DTYPES = ["uint8:int32", "float16", "float32", "float64"]

EPILOG = (
    "suites:\n"
    + "".join(f"  {name:<11}{meaning}\n" for name, meaning in SUITES.items())
    + """
examples:
  upsweep bench table --only cumsum --peers torch --save table.csv
  upsweep bench --shape 64x128256 --axis 1 --dtype bfloat16:float32 --option exclusive
  upsweep bench --load table.csv --plot peers.svg
"""
)


def words(text: str) -> list[str]:
    return text.split(",")


def names_from(allowed: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [] if text == "none" else list(dict.fromkeys(words(text)))
        if not set(names) <= set(allowed):
            raise argparse.ArgumentTypeError(f"{text!r}: choose from {', '.join(allowed)}, or none")
        return names

    return parse


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text}: it must be above zero")
        return kind(text)

    return number


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to run").add_argument
    add("suite", nargs="?", choices=SUITES, metavar="SUITE", help="one of those listed below")
    add("--workloads", type=Path, metavar="CSV", help="your own table of workloads")
    add("--shape", type=words, help="shapes to run in place of a suite, as in 8x151936,4096")
    add("--axis", type=int, help="for --shape (default: the last)")
    add("--op", type=words, help=f"for --shape, sweep and random: {', '.join(OPTIONS)}")
    add("--dtype", type=words, help="likewise: dtypes, or input:result pairs")
    add("--option", type=words, help="likewise, as in reverse,segments=48")
    add("--count", type=positive(int), default=40, help="random shapes of each op and dtype")
    add("--seed", type=int, default=0, help="of the random shapes")
    add("--scale", type=positive(float), default=1, help="multiplies the size of every workload")
    add(
        "--only",
        type=pattern,
        action="append",
        default=[],
        metavar="REGEX",
        help="keeps the rows whose heading matches; may be repeated",
    )

    add = parser.add_argument_group("how to run it").add_argument
    add("--device", choices=("cpu", "cuda"), help="default: the GPU, if there is one")
    add(
        "--through",
        type=names_from(INTERFACES),
        metavar="NAMES",
        help=f"whose arrays upsweep is given: {','.join(INTERFACES)}, or none",
    )
    add(
        "--peers",
        type=names_from(PEERS),
        metavar="NAMES",
        help=f"{','.join(PEERS)}, or none (default: those installed, without compile; none for "
        "sweep and random)",
    )
    add("--out", action=argparse.BooleanOptionalAction, help="pass out= where it is taken")
    add("--backward", action="store_true", help="time the forward and backward passes together")
    add("--host-time", action="store_true", help="stop the clock when the call returns")
    add("--no-error", action="store_true", help="skip the float64 reference")
    add("--repeats", type=positive(int), help="most samples a median (25; sweep and random: 7)")
    add("--budget", type=positive(float), help="seconds a measurement (GPU: 0.05, CPU: 0.3)")

    add = parser.add_argument_group("results").add_argument
    add("--format", choices=("text", "csv", "json"), default="text", help="of standard output")
    add("--save", type=Path, metavar="FILE", help="also write a .csv or .json file")
    add("--load", type=Path, nargs="+", metavar="FILE", help="show saved results; measure nothing")
    add("--plot", type=Path, metavar="FILE", help="draw a .svg, .png or .pdf file")
    add("--chart", choices=("peers", "sweep", "error"), help="what --plot draws")


def is_selected(arguments: argparse.Namespace, workload: Workload) -> bool:
    return all(only.search(f"{workload} ({workload.use})") for only in arguments.only)


def crossed(arguments: argparse.Namespace) -> list[Workload]:
    """Every operation and dtype asked for, on each shape."""
    elements = max(1, round(suites.ELEMENTS * arguments.scale))
    long = arguments.suite in LONG_SUITES
    ops = arguments.op or (["cumsum", "sum"] if long else ["cumsum"])
    dtypes = arguments.dtype or (LONG_SUITE_DTYPES if long else ["float32"])
    option = " ".join(arguments.option or ())
    axis = 1 if long else -1 if arguments.axis is None else arguments.axis
    workloads: list[Workload] = []
    for op in ops:
        for pair in dtypes:
            dtype, _, result = pair.partition(":")
            shapes: Iterable[tuple[int, ...]]
            if arguments.suite == "sweep":
                shapes = suites.sweep_shapes(elements)
            elif arguments.suite == "random":
                shapes = suites.random_shapes(
                    elements, arguments.count, f"{arguments.seed} {op} {pair}"
                )
            else:
                shapes = map(parse_shape, arguments.shape)
            result = result or ("int64" if dtype == "bool" and op != "add" else dtype)
            workloads += (Workload(op, shape, axis, dtype, result, option) for shape in shapes)
    return workloads


def listed(arguments: argparse.Namespace, device: str) -> list[Workload]:
    if arguments.workloads:
        return suites.read_table(arguments.workloads)
    match arguments.suite:
        case "table":
            return suites.shipped_table("workloads.csv")
        case "operators":
            return suites.shipped_table("operators.csv")
        case "sizes":
            return suites.sizes()
        case "small":
            return suites.small()
    return suites.jobs(device)


def select_workloads(arguments: argparse.Namespace, device: str) -> list[Workload]:
    if arguments.shape and (arguments.suite or arguments.workloads):
        raise ValueError("--shape takes the place of a suite and of --workloads: give only one")
    if arguments.workloads and arguments.suite not in (None, "table"):
        raise ValueError(f"--workloads takes the place of {arguments.suite}: give only one")
    if arguments.axis is not None and not arguments.shape:
        raise ValueError("--axis goes with --shape")
    if arguments.shape or arguments.suite in LONG_SUITES:
        workloads = crossed(arguments)
    elif arguments.op or arguments.dtype or arguments.option:
        raise ValueError(
            "--op, --dtype and --option go with --shape, sweep or random: use --only to pick rows"
        )
    else:
        workloads = listed(arguments, device)
    workloads = [workload for workload in workloads if is_selected(arguments, workload)]
    if arguments.suite not in LONG_SUITES:
        workloads = [workload.scaled(arguments.scale) for workload in workloads]
    if arguments.backward:
        workloads = [workload for workload in workloads if workload.has_backward_pass]
    if not workloads:
        reason = ": --backward runs only float scans and segments" * arguments.backward
        raise ValueError(f"no workload is selected{reason}")
    return workloads
