import json
import lzma
import os
import re
from pathlib import Path

import pytest
from phasepoint.companions.machine.hierarchy import read_hierarchy
from phasepoint.companions.machine.report.transfer_results import Case, read_transfers
from phasepoint.formats.machine_summary import read_machine_summary
from phasepoint.formats.sections import validated
from phasepoint.pipeline.settings import Settings
from phasepoint.support.errors import InputError

TESTS = Path(__file__).parent
NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}


def unpacked(name):
    return json.loads(lzma.decompress((TESTS / f"{name}.json.xz").read_bytes()))


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


def test_the_page_shows_an_h100s_sweeps_hierarchy_and_transfers(in_process, tmp_path):
    sweeps, transfers = unpacked("topology/recorded/h100"), unpacked("recorded/transfers")
    sweeps["facts"]["name"] = "H100 <script>"
    transfers["benchmarks"][0] |= {"error_occurred": True, "error_message": "out of memory"}
    in_process("topology", "--sweeps", saved(tmp_path / "sweeps.json", sweeps))
    in_process(
        "machine-report",
        *("--topology", "gpu-topology.json", "--summary", "summary.json", "--output", "page.html"),
        *("--transfers", saved(tmp_path / "transfers.json", transfers)),
    )
    page = (tmp_path / "page.html").read_text()
    assert "<script>" not in page and "H100 &lt;script&gt;" in page
    assert "L1 + Texture + Read-only" in page and "50 MiB, in 2 segments" in page
    assert "out of memory" in page and "Launch a 100-kernel graph" in page
    # Sharing and bandwidth, six caches, and two places of transfers.
    assert len(re.findall('<img src="data:image/png', page)) == 9
    summary = dict(read_machine_summary(tmp_path / "summary.json"))
    assert summary["GPU L1"] == "241 KiB, 15.9 ns"
    assert summary["Pinned copy, GPU to host"] == "up to 51.5 GiB/s"


def test_repetitions_count_by_their_median(tmp_path):
    document = unpacked("recorded/transfers-repeated")
    medians = [row for row in document["benchmarks"] if row.get("aggregate_name") == "median"]
    case = Case("NUMA node 0, GPU 0", "cudaMemcpyAsync_PinnedToGPU", True, 4096)
    for rows in (document["benchmarks"], medians):
        timings = read_transfers(saved(tmp_path / "t.json", {"benchmarks": rows})).timings
        assert timings[case].nanoseconds == pytest.approx(medians[0]["real_time"])


@pytest.mark.parametrize("text", ['{"benchmarks": [{"na', '{"benchmarks": []}', "[]", "name,time"])
def test_a_cut_off_or_foreign_file_is_refused(tmp_path, text):
    (tmp_path / "file.json").write_text(text)
    for reader in (read_transfers, read_hierarchy):
        with pytest.raises(InputError, match=r"file\.json"):
            reader(tmp_path / "file.json")


def test_an_unmeasured_machine_has_no_summary(tmp_path):
    assert read_machine_summary(tmp_path / "summary.json") == []


def test_transfers_takes_google_benchmarks_flags_and_needs_a_gpu(phasepoint):
    done = phasepoint("transfers", "--benchmark_filter=x", "--cuda", 0, env=NO_GPU, status=2)
    assert "need an NVIDIA GPU" in done.stderr


def test_the_pipeline_makes_the_page_without_a_gpu(snakemake, tmp_path):
    snakemake(tmp_path, "results/machine/report.html", env=NO_GPU)
    page = (tmp_path / "results/machine/report.html").read_text()
    assert "these benchmarks need an NVIDIA GPU" in page and "<img" in page
    levels = read_hierarchy(tmp_path / "results/machine/cpu-topology.json").levels
    assert levels[-1].latency.nanoseconds > 10 * levels[0].latency.nanoseconds


def test_a_misspelt_setting_is_named():
    with pytest.raises(InputError, match=r"machine\.tuen is not a setting\. Did you mean tune\?"):
        validated(Settings, {"machine": {"tuen": True}})
