"""The `upsweep` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

import upsweep
from upsweep import submission
from upsweep.bench import command as bench
from upsweep.bench import options as bench_options


def show_info(arguments: argparse.Namespace) -> int:
    info = upsweep.info()
    print(f"upsweep {info.version}")
    print(f"CPU   {info.cpu_instructions}, {info.cpu_threads} threads")
    print(f"CUDA  {info.cuda_build or 'not built: reinstall with nvcc on the PATH'}")
    print(f"GPU   {info.gpu or ('none found' if info.cuda_build else 'not looked for')}")
    return 0


def show_submission(arguments: argparse.Namespace) -> int:
    sys.stdout.write(submission.generate(arguments.problem, arguments.gpu))
    return 0


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="upsweep", description="Running sums, sums and additions at the speed of a copy."
    )
    parser.add_argument("--version", action="version", version=upsweep.info().version)
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("info", help="show the version, the back ends and the hardware")
    command.set_defaults(run=show_info)

    command = commands.add_parser(
        "bench",
        help="time upsweep beside a copy and the libraries installed",
        description="Times upsweep beside a copy of the same bytes and beside its peers. The error "
        "is the\nlargest difference from a float64 reference, over the largest result.",
        epilog=bench_options.EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    bench_options.add_arguments(command)
    command.set_defaults(run=bench.run)

    command = commands.add_parser("submission", help="print a self-contained GPU MODE submission")
    command.add_argument("problem", help=", ".join(submission.PROBLEMS))
    command.add_argument("--gpu", required=True, help="the leaderboard's GPU, such as H100")
    command.set_defaults(run=show_submission)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (OSError, ValueError) as error:
        print(f"upsweep {arguments.command}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
