"""The few figures that a workload's report repeats, and the doubts about this page's own."""

from collections.abc import Iterator, Mapping
from typing import Any

from phasepoint.companions.machine.hierarchy import Hierarchy, byte_text, finding_text
from phasepoint.companions.machine.report.transfer_results import TransferResults
from phasepoint.support.pages import duration

# A measured size further than this from the stated one needs explaining.
_SIZE_TOLERANCE = 0.2


def rate_text(bytes_per_second: float) -> str:
    rate = bytes_per_second / 2**30
    return f"{rate:,.0f} GiB/s" if rate >= 100 else f"{rate:.3g} GiB/s"


def _hierarchy_rows(hierarchy: Hierarchy) -> Iterator[tuple[str, str]]:
    device = hierarchy.device.upper()
    sms = hierarchy.facts.get("multiprocessors")
    yield device, hierarchy.facts["name"] + (f", {sms} SMs" if sms else "")
    for level in hierarchy.levels:
        if level.key in ("texture", "readOnly", "shared") or level.key.startswith("constant"):
            continue
        parts = [finding_text(level, "size").replace("not found", "size not found")]
        if level.latency:
            parts.append(f"{level.latency.nanoseconds:.3g} ns")
        if rate := level.bytes_per_second.get("read"):
            parts.append(f"reads {rate_text(rate)}")
        title = "memory" if level.key == "main" else level.title
        yield f"{device} {title}", ", ".join(filter(None, parts))


def _transfer_rows(transfers: TransferResults) -> Iterator[tuple[str, str]]:
    timings = transfers.timings.items()
    for label, name in (("host to GPU", "PinnedToGPU"), ("GPU to host", "GPUToPinned")):
        rates = [
            t.bytes_per_second for case, t in timings if case.name == f"cudaMemcpyAsync_{name}"
        ]
        if rates:
            yield f"Pinned copy, {label}", f"up to {rate_text(max(rates))}"
    if launches := [timing.nanoseconds for case, timing in timings if case.name == "cudart_kernel"]:
        yield "Kernel launch", duration(min(launches))


def summary_rows(
    hierarchies: list[Hierarchy], transfers: TransferResults | None
) -> list[tuple[str, str]]:
    rows = [row for hierarchy in hierarchies for row in _hierarchy_rows(hierarchy)]
    return [*rows, *(_transfer_rows(transfers) if transfers else ())]


def warnings(
    hierarchies: list[Hierarchy], transfers: TransferResults | None, host: Mapping[str, Any] | None
) -> Iterator[str]:
    for hierarchy in hierarchies:
        if hierarchy.facts.get("busy"):
            yield "Another program was running on the GPU. Measure again when it is idle."
        for level in hierarchy.levels:
            size, stated = level.value("size"), level.stated_bytes
            if size and stated and abs(size / stated - 1) > _SIZE_TOLERANCE:
                yield (
                    f"The {hierarchy.device.upper()}'s {level.title} held {byte_text(size)}, but "
                    f"the system states {byte_text(stated)}. Other programs or virtual machines "
                    "may be using the rest."
                )
    for problem in host["problems"] if host else ():
        yield f"phasepoint {problem}."
    if transfers and transfers.failures:
        yield f"{len(transfers.failures)} transfer benchmarks failed, first {transfers.failures[0]}"
