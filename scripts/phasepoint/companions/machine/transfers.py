"""`phasepoint transfers`: become the Google Benchmark program of native/companions/transfers."""

import argparse

from phasepoint.host.gpus import visible_gpus
from phasepoint.host.machine_programs import add_program_options, become, chosen_program
from phasepoint.support.errors import InputError

_PASSED_ON = """\
flags of the benchmark program:
  --cuda ID        use this GPU (repeatable; default all)
  --numa ID        use this NUMA node (repeatable; default all)
  --tune           turn turbo off and select the performance governor until the end
  --benchmark_*    any flag of Google Benchmark, such as --benchmark_out=transfers.json,
                   --benchmark_list_tests or --benchmark_filter=all

Without a filter, every second size from 256 B to 256 MiB is timed.
"""


def register_parser(parser: argparse.ArgumentParser) -> None:
    # No word counts as an option here, so that Google Benchmark's own flags get through.
    parser.prefix_chars = "\0"
    parser.add_argument("words", nargs=argparse.REMAINDER)


def run(args: argparse.Namespace) -> None:
    parser = argparse.ArgumentParser(
        prog="phasepoint transfers",
        epilog=_PASSED_ON,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_program_options(parser)
    own, passed_on = parser.parse_known_args(args.words)
    if not visible_gpus():
        raise InputError("The transfer benchmarks need an NVIDIA GPU, and this machine shows none.")
    become(chosen_program("transfers", own), passed_on)
