import gzip
import os
import shlex
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from phasepoint.cli import main

NEMU = "-maxK 30 -numInitSeeds 2 -iters 1000 -seedkm 123456 -seedproj 654321"
PUBLISHED = {
    "susan": "-maxK 30",
    "bootcamp": "-k 5",
    "nemu": NEMU,
    "nemu-tiny": NEMU,
    "skylake": "-maxK 100",
}
THREE_PHASES = "T:1:10\n" * 4 + "T:2:30\n" * 2 + "T:3:50\n"
SAVE = "-saveSimpoints points -saveSimpointWeights weights"


@pytest.fixture
def simpoint(tmp_path, monkeypatch):
    """Returns each simulation point's weight."""
    monkeypatch.chdir(tmp_path)

    def run(text, flags, source="-loadFVFile in.bb", status=0):
        Path("in.bb").write_bytes(text.encode() if isinstance(text, str) else text)
        try:
            found = main(["simpoint", *shlex.split(f"{source} {SAVE} {flags}")])
        except SystemExit as stop:
            found = stop.code
        assert found == status
        if status:
            assert not Path("points").exists() and not Path("weights").exists()
            return None
        return dict(zip(column("points"), column("weights"), strict=True))

    return run


def column(name, place=0):
    return [float(line.split()[place]) for line in Path(name).read_text().splitlines()]


def noisy(intervals, phases, seed=0):
    rng = np.random.default_rng(seed)
    return "".join(
        f"T:{phase + 1}:{rng.integers(900, 1100)} :{phases + 1}:{rng.integers(1, 50)} \n"
        for phase in rng.integers(phases, size=intervals)
    )


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_results_byte_for_byte(simpoint, shared_data, name):
    folder = shared_data / "simpoint" / name
    simpoint((folder / "input.bb.gz").read_bytes(), f"-inputVectorsGzipped {PUBLISHED[name]}")
    assert Path("points").read_bytes() == (folder / "expected.simpoints").read_bytes()
    assert Path("weights").read_bytes() == (folder / "expected.weights").read_bytes()


@pytest.mark.skipif("SIMPOINT" not in os.environ, reason="set SIMPOINT to a SimPoint 3.2 program")
@pytest.mark.parametrize(
    "flags",
    [
        "-maxK 12 -saveAll",
        "-k 9:-2:3,4 -initkm ff -dim 2 -coveragePct 0.7 -saveAll",
        "-maxK 20 -iters 2 -fixedLength off -bicThreshold 0.5 -seedkm -7",
        "-maxK 8 -dim noProject -sampleSize 40 -seedsample 5",
    ],
)
def test_every_file_equals_that_of_stock(tmp_path, phasepoint, flags):
    (tmp_path / "in.bb").write_text(noisy(128, 6))
    files = "Simpoints SimpointWeights Labels InitCtrs FinalCtrs VectorsTxtFmt VectorsBinFmt"
    words = ["-loadFVFile", "../in.bb", *flags.split()]
    words += [word for name in files.split() for word in (f"-save{name}", name)]
    stock, ours = tmp_path / "stock", tmp_path / "ours"
    stock.mkdir(), ours.mkdir()
    subprocess.run([os.environ["SIMPOINT"], *words], cwd=stock, check=True, capture_output=True)
    phasepoint("simpoint", *words, cwd=ours)
    assert {p.name: p.read_bytes() for p in ours.iterdir()} == {
        p.name: p.read_bytes() for p in stock.iterdir()
    }


def test_the_whole_program(phasepoint, tmp_path):
    (tmp_path / "in.bb").write_text(THREE_PHASES)
    flags = f"-loadFVFile in.bb -k 3 -initkm ff {SAVE}"
    done = phasepoint("simpoint", *flags.split(), cwd=tmp_path)
    assert "the best clustering was run 1 (k = 3)" in done.stdout
    assert sorted(column(tmp_path / "weights")) == [0.142857, 0.285714, 0.571429]


def test_weights_by_length_or_from_a_file(simpoint):
    assert simpoint(THREE_PHASES, "-k 3 -initkm ff -fixedLength off") == pytest.approx(
        {0: 40 / 150, 4: 60 / 150, 6: 50 / 150}, abs=1e-6
    )
    Path("given").write_text("1\n1\n1\n2\n1\n1\n3\n")
    flags = "-k 3 -initkm ff -loadVectorWeights given -saveVectorWeights used"
    assert simpoint(THREE_PHASES, flags) == {0: 0.5, 4: 0.2, 6: 0.3}
    assert Path("used").read_text().startswith("0.10000000000000000555\n")


def test_coverage_and_every_run_have_files_of_their_own(simpoint):
    simpoint(THREE_PHASES, "-k 1")
    simpoint(THREE_PHASES, "-k 3:-2:1 -initkm ff -coveragePct 0.8 -saveAll")
    assert sorted(column("points.lpt0.8.run_1_k_3")) == [0, 4]
    assert sorted(column("weights.lpt0.8.run_1_k_3")) == [0.333333, 0.666667]
    assert Path("weights.run_2_k_1").read_text() == "1 0\n"


def test_layout_of_saved_vectors(simpoint):
    flags = "-k 1 -dim noProject -saveVectorsTxtFmt text -saveVectorsBinFmt binary -saveLabels l"
    simpoint("T:2:3 :1:1\nT:1:5\n", flags)
    assert Path("text").read_text() == "2:w\n0.5 2: 0.25 0.75 \n0.5 2: 1 0 \n"
    assert Path("binary").read_bytes() == struct.pack(
        "=IIdIdddIdd", 2, 1, 0.5, 2, 0.25, 0.75, 0.5, 2, 1, 0
    )
    assert Path("l").read_text() == "0 0.53033\n0 0.53033\n"


@pytest.mark.parametrize("form", ["Txt", "Bin"])
def test_saved_vectors_and_matrices_load_again(simpoint, capsys, form):
    text = "T\n" + noisy(60, 4)
    save = f"-saveVectors{form}Fmt vectors -saveProjMatrix{form}Fmt matrix"
    expected = simpoint(text, f"-maxK 8 -seedproj 5 -fixedLength off {save}")
    assert simpoint(text, f"-maxK 8 -fixedLength off -loadProjMatrix{form}Fmt matrix") == expected
    source = f"-loadVectors{form}Fmt vectors -fixedLength off"
    assert simpoint("", "-maxK 8", source) == expected
    Path("vectors").write_bytes(Path("vectors").read_bytes()[:-40])
    Path("points").unlink(), Path("weights").unlink()
    simpoint("", "-maxK 8", source, status=2)
    assert "vectors: not a whole file" in capsys.readouterr().err


def test_starting_from_centres_or_labels(simpoint):
    expected = simpoint(noisy(60, 4), "-k 4 -saveInitCtrs centres -saveLabels labels")
    assert simpoint(noisy(60, 4), "-loadInitCtrs centres") == expected
    Path("labels").write_text("a\na\na\na\nb\nb\nb\n")
    assert simpoint(THREE_PHASES, "-loadInitLabels labels") == {0: 0.571429, 4: 0.428571}


@pytest.mark.parametrize("empty", ["T", "T:1:0 :2:0"])
def test_an_empty_interval_is_reported_and_later_ones_keep_their_numbers(simpoint, capsys, empty):
    found = simpoint(f"T:1:5\n{empty}\nT:2:5\n", "-k 2 -initkm ff -saveLabels labels")
    assert found == {0: 0.5, 2: 0.5}
    assert column("labels")[1] == -1
    assert "as empty: interval 1 " in capsys.readouterr().err


@pytest.mark.parametrize("text", ["T:1:5\n", "T:1:5 :2:7\n" * 8, "T:1:5 :2:7\n" * 7])
def test_one_phase_is_one_cluster(simpoint, text):
    simpoint(text, "-maxK 5")
    assert (Path("points").read_text(), Path("weights").read_text()) == ("0 0\n", "1 0\n")


def test_fewer_intervals_than_max_k(simpoint):
    assert simpoint("T:1:5\nT:2:5\nT:3:5\n", "-maxK 30").keys() <= {0, 1, 2}
    assert sum(column("weights")) == pytest.approx(1, abs=1e-5)


def test_the_bias_to_even_intervals_is_kept(simpoint):
    assert len(simpoint("T:1:90\nT:2:10\n" * 4, "-maxK 5")) == 1


def test_a_wrong_gzip_flag_does_no_harm(simpoint):
    plain = simpoint(THREE_PHASES, "-maxK 4 -inputVectorsGzipped")
    assert simpoint(gzip.compress(THREE_PHASES.encode()), "-maxK 4") == plain


def test_too_many_phases_warn_and_repeat_exactly(simpoint, capsys):
    first = simpoint(noisy(401, 40), "-maxK 15")
    output = capsys.readouterr()
    assert "near the limit of 15" in output.err
    assert "over seeds" in output.out
    assert simpoint(noisy(401, 40), "-maxK 15") == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (gzip.compress(b"", mtime=0), "the profile is empty"),
        ("T\nT:1:0\n", "the profile is empty"),
        (gzip.compress(noisy(500, 5).encode(), mtime=0)[:-20], "cut short"),
        ("T:1:5\nT:1:", "in.bb, line 2"),
    ],
)
def test_a_faulty_profile_leaves_no_output(simpoint, capsys, text, message):
    simpoint(text, "-maxK 5", status=2)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give -maxK"),
        ("-maxK 5 -bogus", "-bogus"),
        ("-maxK 0", "not between"),
        ("-maxK five", "five"),
        ("-k 3 -maxK 5", "-maxK has no effect"),
        ("-k 1:0:5", "first:step:last"),
        ("-k 3 -bicThreshold 2", "not between 0 and 1"),
        ("-k 3 -numFVs 7", "-numFVs needs -FVDim"),
        ("-k 3 -numFVs 6 -FVDim 3", "has 7 intervals"),
        ("-k 3 -loadInitCtrs c", "-k has no effect with -loadInitCtrs"),
        ("-k 3 -dim noProject -seedproj 4", "-seedproj has no effect"),
        ("-k 3 -dim 2000000000", "fewer dimensions"),
        ("-k 3 -loadVectorWeights in.bb", "only numbers"),
        ("-k 3 -saveLabels in.bb", "would overwrite in.bb"),
        ("-k 3 -saveLabels .", "is a folder"),
        ("-k 3 -saveLabels in.bb/labels", "in.bb"),
    ],
)
def test_a_bad_flag_fails(simpoint, capsys, flags, message):
    simpoint(THREE_PHASES, flags, status=2)
    assert message in capsys.readouterr().err
