import json

import pandas as pd
import pytest
from phasepoint.cli import main
from phasepoint.formats.estimates import read_estimates
from phasepoint.formats.regions import Region, write_regions
from phasepoint.formats.streams import Stream
from phasepoint.report.hot_code import HotCode
from phasepoint.report.names import brief, demangle
from phasepoint.support.errors import InputError
from scipy.sparse import csr_array


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """A profile that another tool made, with kernel names that are not harmless."""
    (tmp_path / "app.bb").write_text("T:1:90 :2:10\nT:3:100\n" * 20)
    (tmp_path / "markers.txt").write_text("<script>alert(1)</script>\n=1+1\n" * 20)
    inputs = ["--vectors", "app.bb", "--markers", "markers.txt"]
    monkeypatch.chdir(tmp_path)
    write_regions(
        tmp_path / "regions.csv",
        [
            Region(0, 2, 2, 0.5, 20, end_marker="<script>alert(1)</script>", end_count=2),
            Region(1, 3, 3, 0.5, 20, end_marker="=1+1", end_count=2),
        ],
    )
    return ["report", *inputs, "--regions", "regions.csv", "--output", "report.html"]


def test_imported_vectors_get_a_page_in_which_names_stay_text(imported, tmp_path):
    assert main([*imported, "--name", "<b>$x", "--summary", "summary.json"]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page and "<b>$x" not in page
    assert json.loads((tmp_path / "summary.json").read_text())["slices"] == 40
    assert (tmp_path / "report-figures/timeline.png").stat().st_size > 1000


def test_regions_of_another_profile_are_refused(imported, tmp_path, capsys):
    (tmp_path / "regions.csv").write_text(
        "region,first_slice,last_slice,weight,multiplier\n0,99,99,1,1\n"
    )
    assert main(imported) == 2
    assert "outside slices 0 to 39" in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()


def test_names_are_demangled_and_shortened():
    symbol = "_ZN3gmx12reduceKernelILb1EEEvPKfi"
    assert demangle(symbol) == "void gmx::reduceKernel<true>(float const*, int)"
    assert brief(symbol + ".isra.0") == "gmx::reduceKernel"
    assert brief("_Znot_mangled") == "_Znot_mangled"


def test_a_long_region_shows_its_slices_and_every_phase_in_it(imported, tmp_path):
    write_regions(tmp_path / "regions.csv", [Region(0, 4, 7, 1, 10)])
    (tmp_path / "phases.csv").write_text("slice,region\n" + "".join(f"{n},0\n" for n in range(40)))
    assert main([*imported, "--phases", "phases.csv"]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "4–7" in page and "hold 4 slices in all" in page
    assert "&nbsp;A" in page and "&nbsp;B" in page


def test_a_slice_too_long_to_sample_is_pointed_out(imported, tmp_path):
    (tmp_path / "app.bb").write_text("T:1:10\n" * 200 + "T:2:1000\n")
    (tmp_path / "markers.txt").write_text("k\n" * 201)
    assert main(imported) == 0
    assert "33% of the instructions are in 1 long slice." in (tmp_path / "report.html").read_text()


def test_another_json_file_is_not_taken_for_an_estimate(tmp_path):
    (window := tmp_path / "window.json").write_text('{"format_version": 1, "first_slice": 0}')
    with pytest.raises(InputError, match="has no metric"):
        read_estimates(window)


def test_code_without_symbols_is_told_apart_by_where_it_lies():
    blocks = pd.DataFrame({"column": [0, 1, 2], "offset": [0x1010, 0x1FF0, 0x5000]})
    blocks = blocks.assign(stream="cpu", module="/usr/bin/app", function="")
    code = HotCode(Stream("cpu", csr_array([[30.0, 30.0, 40.0]])), blocks)
    assert [(f.symbol, f.share) for f in code.hottest(slice(0, 1), 2)] == [
        ("(no symbol, near app+0x1000)", 0.6),
        ("(no symbol, near app+0x5000)", 0.4),
    ]
