"""The analysis, on sweeps of real hardware. The H100's reference sizes are mt4g's."""

import numpy as np
import pytest
from phasepoint.companions.machine.topology.cpu_analysis import analyse_cpu
from phasepoint.companions.machine.topology.gpu_analysis import analyse_gpu
from phasepoint.companions.machine.topology.mt4g import csv_text, json_document

KIB, MIB, GIB = 2**10, 2**20, 2**30


def by_key(hierarchy):
    return {level.key: level for level in hierarchy.levels}


@pytest.fixture(scope="module")
def h100(recorded):
    return analyse_gpu(recorded("h100"))


@pytest.mark.parametrize(
    ("key", "name", "reference"),
    [
        ("l1", "size", 238_848),
        ("readOnly", "size", 238_848),
        ("texture", "size", 243_456),
        ("constant.l1", "size", 2_112),
        ("shared", "size", 233_472),
        ("l2", "size", 50 * MIB),
        ("l2", "segment_size", 25 * MIB),
        ("main", "size", 79.3 * GIB),
    ],
)
def test_sizes_are_within_five_percent(h100, key, name, reference):
    finding = by_key(h100)[key].findings[name]
    assert finding.value == pytest.approx(reference, rel=0.05)
    assert finding.confidence > 0.9


def test_line_and_fetch_sizes_are_told_apart(h100):
    found = {
        level.key: (level.value("line_size"), level.value("fetch_size")) for level in h100.levels
    }
    assert found["l1"] == found["texture"] == found["readOnly"] == (128, 32)
    assert found["constant.l1"] == (64, 64)
    assert found["constant.l1.5"] == (None, 256)
    assert found["l2"] == (128, h100.facts["l2_fetch_limit"]) == (128, 64)
    assert by_key(h100)["l2"].value("sector_size") == 32


def test_l1_is_one_cache_with_texture_and_read_only_but_not_with_constants(h100):
    levels = by_key(h100)
    assert levels["l1"].shared_with == {"texture": True, "readOnly": True, "constant.l1": False}
    assert [levels[key].value("copies") for key in ("l1", "constant.l1", "l2")] == [1, 1, 2]


def test_l1_latency_leaves_out_the_store_and_clock_read_of_a_sweep(h100, recorded):
    cycles, _ = np.reshape(recorded("h100").pooled("l1/hit"), (-1, 2)).T
    assert by_key(h100)["l1"].latency.mean == pytest.approx(31.4, abs=0.1)
    # The sweep's bins are 8 cycles wide.
    assert by_key(h100)["l1"].latency.mean < cycles.min() - 4


def test_the_drivers_figures_decide_no_size(h100, recorded):
    misled = recorded("h100")
    misled.facts |= {"l2_bytes": 7 * MIB, "shared_per_sm": KIB, "memory_bytes": GIB}
    found = [level.findings for level in analyse_gpu(misled).levels]
    assert found == [level.findings for level in h100.levels]


def test_a_gpu_shared_with_another_program_gives_no_size(recorded):
    busy = analyse_gpu(recorded("h100-busy"))
    assert not by_key(busy)["l1"].value("size")
    assert "another program" in by_key(busy)["l1"].findings["size"].reason
    assert 'L1_DATA_CACHE; "N/A"' in csv_text(busy)
    assert "size" not in json_document(busy)["memory"]["l1"]


def test_interrupted_loads_alone_reveal_a_shared_gpu(recorded):
    busy = recorded("h100-busy")
    busy.sweeps["fma"] = recorded("h100").sweeps["fma"]
    assert analyse_gpu(busy).facts["busy"]


def test_the_csv_has_mt4gs_rows_and_fields(h100):
    rows = csv_text(h100).splitlines()
    assert [row.split(";")[0] for row in rows] == [
        "GPU_INFORMATION",
        "COMPUTE_RESOURCE_INFORMATION",
        "REGISTER_INFORMATION",
        "ADDITIONAL_INFORMATION",
        "L1_DATA_CACHE",
        "L2_DATA_CACHE",
        "TEXTURE_CACHE",
        "READ-ONLY_CACHE",
        "CONSTANT_L1_CACHE",
        "CONST_L1_5_CACHE",
        "MAIN_MEMORY",
        "SHARED_MEMORY",
    ]
    assert rows[1].endswith("Number_of_cores_in_GPU; 16896; Number_of_cores_per_SM; 128")
    assert rows[4] == (
        'L1_DATA_CACHE; Size; 241.000000; KiB; "="; Cache_Line_Size; 128; "B"; '
        'Load_Latency; 31; "cycles"; Load_Latency; 16; "nanoseconds"; Shared_On; "SM-level"; '
        "Share_Cache_With_Texture; 1; Share_Cache_With_Read-Only; 1; "
        "Share_Cache_With_ConstantL1; 0; Caches_Per_SM; 1"
    )
    assert rows[5].startswith('L2_DATA_CACHE; Size; 25.000; MiB; "="')
    assert rows[5].endswith('Shared_On; "GPU-level"; Caches_Per_GPU; 2')
    assert rows[9].startswith('CONST_L1_5_CACHE; Size; 64.000000; KiB; ">="')


def test_the_json_has_mt4gs_names_and_a_true_lower_bound(h100):
    document = json_document(h100)
    memory = document["memory"]
    assert document.keys() == {"general", "compute", "meta", "memory"}
    assert memory.keys() == {"l1", "l2", "readOnly", "texture", "constant", "shared", "main"}
    assert memory["l1"]["lineSize"].keys() >= {"size", "unit", "confidence", "method"}
    assert memory["l1"]["latency"].keys() >= {"mean", "p50", "p95", "stdev", "unit"}
    assert memory["l1"]["sharedWith"] == ["Read Only", "Texture"]
    assert "sharedWith" not in memory["constant"]["l1"]
    assert memory["l2"]["segmentSize"]["size"] == 25 * MIB
    assert memory["main"]["readBandwidth"] == {"value": pytest.approx(2974, abs=1), "unit": "GiB/s"}
    bound = memory["constant"]["l1.5"]["size"]
    assert (bound["size"], bound["atLeast"]) == (65_536, True)


def test_a_quiet_cpu_matches_the_kernels_figures_and_a_level_without_plateau_is_not_found(recorded):
    levels = by_key(analyse_cpu(recorded("xeon")))
    assert [levels[key].value("size") for key in ("l1", "l2", "l3")] == [48 * KIB, 2 * MIB, None]
    assert levels["l1"].value("line_size") == 64
    assert levels["l1"].latency.mean == pytest.approx(5, rel=0.1)


def test_a_noisy_cpu_is_measured_with_less_confidence(recorded):
    noisy, quiet = (by_key(analyse_cpu(recorded(name))) for name in ("epyc-noisy", "xeon"))
    assert [noisy[key].value("size") for key in ("l1", "l2")] == [32 * KIB, 512 * KIB]
    assert noisy["l2"].findings["size"].confidence < quiet["l2"].findings["size"].confidence - 0.2
