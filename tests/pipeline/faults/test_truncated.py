"""A file that lost its second half stops the stage that reads it. tests/recording has the CPU's."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("pattern", "reader"),
    [
        ("profile/*.gpu", "aggregate"),
        ("profile/*.marks", "aggregate"),
        ("profile/run.json", "aggregate"),
        ("time/*.marks", "match"),
        ("time/*.names", "match"),
        ("time/*.kernels", "match"),
        ("aggregate/markers.txt", "match"),
        ("aggregate/markers.txt", "select"),
        ("aggregate/vectors.npz", "select"),
        ("aggregate/vectors.bb.gz", "simpoint"),
        ("aggregate/blocks.csv.gz", "report"),
        ("window/window.json", "select"),
        ("match/run.csv", "select"),
        ("match/run.csv", "extrapolate"),
        ("match/run.csv", "score"),
        ("score/score.json", "report"),
    ],
)
def test_it_is_refused(repeat, capsys, pattern, reader):
    file = max(Path().glob(pattern), key=lambda path: path.stat().st_size)
    used = file.read_bytes().rstrip(b"\0")
    file.write_bytes(used[: len(used) // 2])
    assert repeat(reader) == 2 and "error: " in capsys.readouterr().err
    assert not list(Path("again").glob("*"))
