"""A limit on the size of files stands in for a full disk, since it needs no root."""

import resource
from contextlib import contextmanager
from pathlib import Path

import pytest
from phasepoint.cli import main


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.mark.parametrize("share", [0, 0.9])
def test_an_analysis_stage_leaves_nothing(repeat, each_stage, share, capsys):
    largest = max(map(len, contents(each_stage).values()))
    with files_up_to(int(share * largest)):
        status = repeat(each_stage)
    said = capsys.readouterr().err
    assert status == 2 and "error: again/" in said and ".partial" not in said
    left = contents("again")
    left.pop(Path("workload.private.json"), None)  # its key is made first, and is whole
    # A report's figures and summary are whole, and right, before its page is begun.
    assert Path("report.html") not in left if each_stage == "report" and share else left == {}


def test_a_profile_is_replaced_whole_or_not_at_all(repeat, capsys):
    sizes = {name: len(data) for name, data in contents("aggregate").items()}
    Path("again").mkdir()
    for name in sizes:
        ("again" / name).write_text("earlier")
    for size in sizes.values():
        with files_up_to(size - 100):
            status = repeat("aggregate")
        assert status == 2 and "error: again/" in capsys.readouterr().err
        assert contents("again") == dict.fromkeys(sizes, b"earlier")


def test_a_build_leaves_no_back_end(built, tmp_path, capsys):
    receipts = map(str, built("tools/compiler.json"))
    with files_up_to(0):
        status = main(["build", "markers", "--tools", *receipts, "--output", f"{tmp_path}/markers"])
    assert status == 2 and "error: " in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("step", "backends", "flags"),
    [
        ("survey", ["markers"], []),
        ("time", ["markers"], []),
        ("profile", ["markers"], []),
        ("profile", ["valgrind"], ["--option=interval=10000"]),
    ],
)
def test_a_run_stops_even_if_its_script_goes_on(stages, compile_program, step, backends, flags):
    script = 'trap "" XFSZ; ulimit -f 64; "$0" exact; true'
    command = ["bash", "-c", script, compile_program("counted.c")]
    assert "cannot write" in stages.record(step, command, backends, *flags, status=2).stderr
    left = {path.name for path in stages.folder.iterdir()} - {".digests.json"}
    assert left == {"log", "workload.json", "workload.private.json"}
