"""The launches that a GPU simulator runs before a region, to fill its caches."""

from collections.abc import Iterable

# The shortest tried that closes the gap between cold and warm caches (docs/results.md).
WARMUP_LAUNCHES = 16


def with_warmup(regions: Iterable[range], launches: int) -> list[range]:
    """The stretches to simulate, in order. A warm-up that reaches another region joins it."""
    stretches: list[range] = []
    for region in sorted(filter(None, regions), key=lambda region: region.start):
        start = max(0, region.start - launches)
        if stretches and start < stretches[-1].stop:
            start = stretches.pop().start
        stretches.append(range(start, region.stop))
    return stretches
