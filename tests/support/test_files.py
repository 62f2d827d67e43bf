import os
from pathlib import Path

import pytest
from phasepoint.support.files import atomic_path, write_text


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "regions.csv"
    path.write_text("earlier")
    with pytest.raises(OSError), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        (path.name, "earlier")
    ]


def test_a_descriptor_redirected_to_a_file_is_written_through(tmp_path):
    descriptor = os.open(tmp_path / "out", os.O_WRONLY | os.O_CREAT)
    write_text(Path(f"/dev/fd/{descriptor}"), "text")
    os.close(descriptor)
    assert (tmp_path / "out").read_text() == "text"
