"""PinPoints CSV by instruction count, for Pin and SDE."""

import argparse
from collections.abc import Sequence

from phasepoint.formats.markers import INTERVAL
from phasepoint.formats.regions import Region
from phasepoint.simulators import instructions
from phasepoint.support.arguments import count

_HEADER = (
    "# comment,thread-id,region-id,simulation-region-start-icount,simulation-region-end-icount,"
    "region-weight\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    instructions.add_interval(parser)
    parser.add_argument(
        "--thread",
        type=lambda text: text if text == "global" else str(count(text)),
        metavar="N|global",
        help="whose instructions were counted (global for phasepoint's profiles, otherwise 0)",
    )


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    own_profile = any(INTERVAL in (r.start_marker, r.end_marker) for r in regions)
    thread = args.thread or ("global" if own_profile else "0")
    spans = instructions.spans(regions, args)
    return _HEADER + "".join(
        f"cluster {region.region} from slice {region.first_slice},{thread},{region.region + 1},"
        f"{before and before + 1},{before + length},{region.weight:.5f}\n"
        for region, (before, length) in zip(regions, spans, strict=True)
    )
