"""mt4g's two output formats, under the names that sys-sage reads."""

import json
from pathlib import Path
from typing import Any

from phasepoint import __version__
from phasepoint.companions.machine.hierarchy import Finding, Hierarchy, Level, in_binary_unit
from phasepoint.support.files import write_text

CSV_NAME = "GPU_Memory_Topology.csv"

# Row name, level, and the CSV's names of the levels that it may share a cache with.
_CSV_ROWS: tuple[tuple[str, str, dict[str, str]], ...] = (
    (
        "L1_DATA_CACHE",
        "l1",
        {"texture": "Texture", "readOnly": "Read-Only", "constant.l1": "ConstantL1"},
    ),
    ("L2_DATA_CACHE", "l2", {}),
    ("TEXTURE_CACHE", "texture", {"l1": "L1_Data", "readOnly": "Read-Only"}),
    ("READ-ONLY_CACHE", "readOnly", {"l1": "L1_Data", "texture": "Texture"}),
    ("CONSTANT_L1_CACHE", "constant.l1", {"l1": "L1_Data"}),
    ("CONST_L1_5_CACHE", "constant.l1.5", {}),
    ("MAIN_MEMORY", "main", {}),
    ("SHARED_MEMORY", "shared", {}),
)
_JSON_TITLES = {
    "l1": "L1",
    "texture": "Texture",
    "readOnly": "Read Only",
    "constant.l1": "Constant L1",
}
_JSON_SIZES = {
    "size": "size",
    "segment_size": "segmentSize",
    "line_size": "lineSize",
    "fetch_size": "fetchGranularity",
    "sector_size": "sectorSize",
}


def _csv_fields(level: Level, partners: dict[str, str]) -> list[Any]:
    """None stands for a value that was not found."""
    size, latency = level.findings["segment_size" if level.key == "l2" else "size"], level.latency
    # A busy card's memory can't be measured. mt4g's figure for it is the driver's in any case.
    size_bytes = size.value or (level.stated_bytes if level.key == "main" else None)
    if size_bytes is None or latency is None:
        return [None]
    amount, unit = in_binary_unit(size_bytes)
    decimals = 3 if level.key == "l2" else 6
    fields: list[Any] = ["Size", f"{amount:.{decimals}f}", unit, '">="' if size.at_least else '"="']
    if "line_size" in level.findings:
        # L1.5 is too large to overflow at long strides. A line is no shorter than a fetch.
        line = level.value("fetch_size" if level.key == "constant.l1.5" else "line_size")
        fields += ["Cache_Line_Size", line, '"B"']
    fields += ["Load_Latency", round(latency.mean), '"cycles"']
    fields += ["Load_Latency", round(latency.nanoseconds), '"nanoseconds"']
    fields += ["Shared_On", '"GPU-level"' if level.key in ("l2", "main") else '"SM-level"']
    for key, name in partners.items():
        shared = level.shared_with.get(key)
        fields += [f"Share_Cache_With_{name}", None if shared is None else int(shared)]
    if partners or level.key == "l2":
        fields += ["Caches_Per_SM" if partners else "Caches_Per_GPU", level.value("copies")]
    return fields


def csv_text(hierarchy: Hierarchy) -> str:
    facts, levels = hierarchy.facts, {level.key: level for level in hierarchy.levels}
    rows = [
        f'GPU_INFORMATION; GPU_vendor; "Nvidia"; GPU_name; "{facts["name"]}"',
        "COMPUTE_RESOURCE_INFORMATION; "
        f'CUDA_compute_capability; "{facts["major"]}.{facts["minor"]}0"; '
        f"Number_of_streaming_multiprocessors; {facts['multiprocessors']}; "
        f"Number_of_cores_in_GPU; {facts['multiprocessors'] * facts['cores_per_sm']}; "
        f"Number_of_cores_per_SM; {facts['cores_per_sm']}",
        "REGISTER_INFORMATION; "
        f'Registers_per_thread_block; {facts["registers_per_block"]}; "32-bit registers"; '
        f'Registers_per_SM; {facts["registers_per_sm"]}; "32-bit registers"',
        "ADDITIONAL_INFORMATION; "
        f'Memory_Clock_Frequency; {facts["memory_clock_khz"] / 1e6:.3f}; "GHz"; '
        f'Memory_Bus_Width; {facts["bus_bits"]}; "bit"; '
        f'GPU_Clock_Rate; {facts["clock_khz"] / 1e6:.3f}; "GHz"',
    ]
    for name, key, partners in _CSV_ROWS:
        fields = _csv_fields(levels[key], partners) if key in levels else [None]
        rows.append("; ".join([name, *(['"N/A"'] if None in fields else map(str, fields))]))
    return "\n".join(rows) + "\n"


def _quantity(value: float, unit: str = "bytes") -> dict[str, Any]:
    return {"value": value, "unit": unit}


def _json_size(finding: Finding, method: str, randomized: bool) -> dict[str, Any]:
    return {
        "size": finding.value,
        "unit": "bytes",
        "confidence": finding.confidence,
        "method": method,
        "randomized": randomized,
    } | ({"atLeast": True} if finding.at_least else {})


def _json_level(level: Level, randomized: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for ours, theirs in _JSON_SIZES.items():
        if level.value(ours) is not None:
            allocated = ours == "size" and level.key in ("shared", "main")
            shuffled = randomized and ours in ("size", "segment_size") and not allocated
            method = "allocation" if allocated else "p-chase"
            entry[theirs] = _json_size(level.findings[ours], method, shuffled)
    if latency := level.latency:
        entry["latency"] = {
            **{name: getattr(latency, name) for name in ("mean", "p50", "p95", "stdev")},
            "measurements": latency.samples,
            "sampleSize": latency.samples,
            "method": "p-chase",
            "unit": "cycles",
        }
    if level.miss_penalty_cycles is not None:
        entry["missPenalty"] = _quantity(level.miss_penalty_cycles, "cycles")
    for direction, rate in level.bytes_per_second.items():
        entry[f"{direction}Bandwidth"] = _quantity(round(rate / 2**30, 1), "GiB/s")
    # sys-sage takes even an empty list to mean that the cache is shared.
    if partners := [_JSON_TITLES[key] for key, shared in level.shared_with.items() if shared]:
        entry["sharedWith"] = sorted(partners)
    if level.key != "l2" and level.value("copies"):
        entry["amountPerMultiprocessor"] = level.value("copies")
    return entry


def json_document(hierarchy: Hierarchy) -> dict[str, Any]:
    facts = hierarchy.facts
    # As in mt4g, a `value` here is the driver's own figure, and a `size` is measured.
    memory: dict[str, dict[str, Any]] = {
        "l1": {
            "globalL1CacheSupported": bool(facts["global_l1"]),
            "localL1CacheSupported": bool(facts["local_l1"]),
        },
        "l2": {"persistingL2CacheMaxSize": _quantity(facts["persisting_l2_bytes"])},
        "constant": {"totalConstMem": _quantity(facts["constant_bytes"])},
        "shared": {
            "sharedMemPerBlock": _quantity(facts["shared_per_block"]),
            "sharedMemPerMultiProcessor": _quantity(facts["shared_per_sm"]),
            "reservedSharedMemPerBlock": _quantity(facts["shared_reserved"]),
        },
        "main": {
            "totalGlobalMem": _quantity(facts["memory_bytes"]),
            "memoryBusWidth": _quantity(facts["bus_bits"], "bit"),
            "memoryClockRate": _quantity(facts["memory_clock_khz"], "kHz"),
        },
    }
    for level in hierarchy.levels:
        outer, _, inner = level.key.partition(".")
        entry = _json_level(level, facts["shuffled"])
        memory.setdefault(outer, {}).update({inner: entry} if inner else entry)
    memory["l2"].setdefault("size", {}).update(_quantity(facts["l2_bytes"]))
    return {
        "general": {
            "name": facts["name"],
            "vendor": "NVIDIA",
            "computeCapability": {"major": facts["major"], "minor": facts["minor"]},
            "clockRate": _quantity(facts["clock_khz"], "kHz"),
            "asicRevision": 0,
        },
        "compute": {
            "multiProcessorCount": facts["multiprocessors"],
            "numberOfCoresPerMultiProcessor": facts["cores_per_sm"],
            "warpSize": facts["warp_size"],
            "maxThreadsPerBlock": facts["threads_per_block"],
            "maxThreadsPerMultiProcessor": facts["threads_per_sm"],
            "maxBlocksPerMultiProcessor": facts["blocks_per_sm"],
            "regsPerBlock": facts["registers_per_block"],
            "regsPerMultiProcessor": facts["registers_per_sm"],
            "concurrentKernels": bool(facts["concurrent_kernels"]),
            "supportsCooperativeLaunch": bool(facts["cooperative_launch"]),
        },
        "memory": memory,
        "meta": {
            "tool": f"phasepoint {__version__}",
            **{name: facts[name] for name in ("driver", "runtime", "os", "timestamp")},
        },
    }


def write_mt4g_files(folder: Path, hierarchy: Hierarchy) -> None:
    write_text(folder / CSV_NAME, csv_text(hierarchy))
    name = hierarchy.facts["name"].replace("/", "_")
    write_text(folder / f"{name}.json", json.dumps(json_document(hierarchy), indent=4) + "\n")
