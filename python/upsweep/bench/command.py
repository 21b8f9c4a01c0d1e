"""What `upsweep bench` does with its options."""

import argparse
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator

import upsweep
from upsweep.bench import devices, options, report, results
from upsweep.bench.libraries import LIBRARIES
from upsweep.bench.measure import Bench, Settings
from upsweep.bench.results import Implementation, Result

FORMATS: dict[str, type[results.Writer]] = {
    "text": report.TableWriter,
    "csv": results.CsvWriter,
    "json": results.JsonWriter,
}


def obstacle_to_gpu() -> str | None:
    info = upsweep.info()
    if not info.cuda_build:
        return "upsweep was built without CUDA; reinstall it with nvcc on the PATH"
    if not info.gpu:
        return "no GPU was found"
    if not (LIBRARIES["torch"].is_installed() and importlib.import_module("torch").version.cuda):
        return "the benchmark keeps its GPU arrays in torch; install a CUDA build of it"
    return None


def choose_device(name: str | None) -> devices.Cpu | devices.Cuda:
    if name != "cpu":
        obstacle = obstacle_to_gpu()
        if obstacle is None:
            return devices.Cuda()
        if name == "cuda":
            raise ValueError(f"--device is cuda, but {obstacle}")
        print(f"Running on the CPU: {obstacle}.", file=sys.stderr)
    return devices.Cpu(upsweep.info().cpu_threads)


def choose_implementations(arguments: argparse.Namespace, device: str) -> list[Implementation]:
    def obstacle(name: str) -> str | None:
        library = LIBRARIES[name]
        if not library.is_installed():
            return "is not installed"
        if device not in library.devices:
            return f"does not run on the device {device}"
        if arguments.backward and not library.differentiates:
            return "has no backward pass"
        return None

    through, peers = arguments.through, arguments.peers
    if through is None:
        through = ["torch" if device == "cuda" or arguments.backward else "numpy"]
    if peers is None:
        # torch.compile takes seconds over each row, so it runs only when asked for.
        usable = [name for name in LIBRARIES if name != "compile" and not obstacle(name)]
        peers = [] if arguments.suite in options.LONG_SUITES else usable
    for name in (*through, *peers):
        if reason := obstacle(name):
            raise ValueError(f"{name} {reason}")
    if not (through or peers):
        raise ValueError("--through and --peers are both none: there is nothing to measure")
    return [Implementation(name, True) for name in through] + [
        Implementation(name, False) for name in peers
    ]


def choose_settings(arguments: argparse.Namespace, default_budget: float) -> Settings:
    if arguments.out and arguments.backward:
        raise ValueError("--out cannot go with --backward: a call with out= has no gradient")
    small = arguments.suite == "small"
    return Settings(
        out=not (small or arguments.backward) if arguments.out is None else arguments.out,
        backward=arguments.backward,
        host_time=small or arguments.host_time,
        check=not arguments.no_error,
        repeats=arguments.repeats or (7 if arguments.suite in options.LONG_SUITES else 25),
        budget=arguments.budget or default_budget,
    )


def measured(arguments: argparse.Namespace) -> Iterator[Result]:
    """Checks the options at once, and measures as the results are asked for."""
    device = choose_device(arguments.device)
    workloads = options.select_workloads(arguments, device.name)
    implementations = choose_implementations(arguments, device.name)
    bench = Bench(device, implementations, choose_settings(arguments, device.budget))

    def stream() -> Iterator[Result]:
        progress = report.Progress(len(workloads))
        for index, workload in enumerate(workloads):
            progress.show(index, str(workload))
            for result in bench.run(workload):
                progress.clear()
                yield result
                progress.show(index, str(workload))
        progress.clear()

    return stream()


def loaded(arguments: argparse.Namespace) -> list[Result]:
    def is_wanted(result: Result) -> bool:
        library, is_upsweep = result.implementation
        names = arguments.through if is_upsweep else arguments.peers
        named = names is None or library in names
        return named and options.is_selected(arguments, result.workload)

    saved = [result for path in arguments.load for result in results.load(path)]
    rows = report.grouped(filter(is_wanted, saved), report.row_of)
    if not rows:
        raise ValueError("no saved result is selected")
    return [result for row in rows.values() for result in row]


def check_outputs(arguments: argparse.Namespace) -> None:
    """So that a slip does not show only when the measuring is over."""
    if arguments.chart and not arguments.plot:
        raise ValueError("--chart goes with --plot FILE")
    if plot := arguments.plot:
        if plot.suffix not in (".svg", ".png", ".pdf") or not plot.parent.is_dir():
            raise ValueError(f"--plot is {plot}: name a .svg, .png or .pdf in an existing folder")
        if importlib.util.find_spec("matplotlib") is None:
            raise ValueError("--plot needs matplotlib, which is not installed")


def run(arguments: argparse.Namespace) -> int:
    """Returns 1 if upsweep failed on a workload or got one wrong."""
    check_outputs(arguments)
    source: Iterable[Result] = loaded(arguments) if arguments.load else measured(arguments)
    collected = []
    with contextlib.ExitStack() as stack:
        writers = [FORMATS[arguments.format](sys.stdout)]
        if arguments.save:
            writer = results.writer_for(arguments.save)
            file = stack.enter_context(arguments.save.open("w", newline="", encoding="utf-8"))
            writers.insert(0, writer(file))
        for each in writers:
            stack.callback(each.finish)
        for result in source:
            collected.append(result)
            for each in writers:
                each.write(result)
    if arguments.plot:
        chart = arguments.chart or ("sweep" if arguments.suite == "sweep" else "peers")
        importlib.import_module("upsweep.bench.plots").draw(chart, collected, arguments.plot)
    return int(any(result.failure and result.implementation.is_upsweep for result in collected))
