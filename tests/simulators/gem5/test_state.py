"""What we add to gem5's checkpoints. The listings are in the form of gem5 24.0's m5.cpt."""

import os
from pathlib import Path

import pytest
from phasepoint.simulators.gem5.inside.state import State

ENTRY = "[board.processor.start.core.workload.fdarray.Entry3]\n"
OPEN_FILE = ENTRY + "class=2\n_closeOnExec=false\n_flags={}\n_fileName=log\n_fileOffset=4\n"


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    for name in ("checkpoint", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "home")
    Path("log").write_text("half")
    return tmp_path / "checkpoint"


def test_a_restore_finds_the_files_as_they_were_and_truncates_none(checkpoint):
    state = State([str(Path(name).absolute()) for name in ("log", "later", "later/file")])
    (checkpoint / "m5.cpt").write_text(OPEN_FILE.format(os.O_RDWR | os.O_TRUNC))
    with Path("log").open():
        assert state.save(checkpoint)
    assert (checkpoint / "m5.cpt").read_text() == OPEN_FILE.format(os.O_RDWR)
    Path("log").write_text("half, and the rest")
    Path("later").mkdir()
    for name in ("later/file", "later/not the program's"):
        Path(name).touch()
    state.restore(checkpoint)
    assert Path("log").read_text() == "half"
    assert [path.name for path in Path("later").iterdir()] == ["not the program's"]


def test_a_file_is_found_again_from_the_programs_new_folder(checkpoint):
    state, home = State([]), Path.cwd()
    (checkpoint / "m5.cpt").write_text(OPEN_FILE.format(0))
    with Path("log").open():
        os.chdir(checkpoint)
        assert state.save(checkpoint)
    os.chdir(home)
    state.restore(checkpoint)
    assert Path.cwd() == checkpoint and "=../home/log\n" in (checkpoint / "m5.cpt").read_text()


@pytest.mark.parametrize(
    "listing", [ENTRY + "class=4\n_flags=0\n", OPEN_FILE.format(0)], ids=["pipe", "replaced file"]
)
def test_there_is_no_checkpoint_of_what_cannot_be_opened_again(checkpoint, listing):
    (checkpoint / "m5.cpt").write_text(listing)
    assert not State([]).save(checkpoint)
