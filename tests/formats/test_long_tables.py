"""Parquet and plain CSV tables with a row for each slice."""

import numpy as np
import pandas as pd
import pytest
from phasepoint.formats.blocks import ProfileNotes, read_timed_notes, write_notes
from phasepoint.formats.long_tables import write_long_table
from phasepoint.formats.markers import read_markers
from phasepoint.formats.slices import write_slices
from phasepoint.simulators.measurements import read_whole_run
from phasepoint.support.errors import InputError

RUN = {"slice": np.arange(500), "wall_ns": 10**12 + np.arange(500) ** 2}


def test_each_form_of_a_run_gives_the_same_times(tmp_path):
    write_long_table(tmp_path / "run.parquet", RUN)
    write_long_table(tmp_path / "run.csv", RUN)
    theirs = pd.DataFrame(RUN)[::-1].rename(columns=str.title).assign(note="text")
    theirs.to_parquet(tmp_path / "theirs.PARQUET")
    theirs.to_csv(tmp_path / "saved.csv", sep=";", index=False, encoding="utf-8-sig")
    for path in tmp_path.iterdir():
        assert read_whole_run(path, "wall_ns")["wall_ns"].tolist() == RUN["wall_ns"].tolist()
    with pytest.raises(InputError, match=r"no column gpu_ns.*slice, wall_ns"):
        read_whole_run(tmp_path / "run.parquet", "gpu_ns")


@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_table_is_an_error(tmp_path, damage):
    write_long_table(path := tmp_path / "run.parquet", RUN)
    data = bytearray(path.read_bytes())
    data[400] ^= 1
    path.write_bytes(data[:-20] if damage == "cut" else data)
    with pytest.raises(InputError, match="cut short or damaged"):
        read_whole_run(path, "wall_ns")


def test_a_long_profiles_markers_and_times_stay_out_of_its_json(tmp_path):
    markers = ["=1+1", "größe", "k"] * 40_000 + ["EXIT"]
    ends = np.arange(len(markers)) * 7
    write_slices(tmp_path / "slices.parquet", markers, ends, {})
    write_notes(tmp_path / "profile.json", ProfileNotes(len(markers), None, 1, 0.0, ends))
    assert (tmp_path / "profile.json").stat().st_size < 1000
    assert read_markers(tmp_path / "slices.parquet") == markers
    assert np.array_equal(read_timed_notes(tmp_path / "profile.json").marker_ns, ends)
