import pytest
from phasepoint.cli import main
from phasepoint.formats.vectors import read_streams


def profile(*slices):
    return "".join(f"# Slice ending at kernel: {k} call: {n}\nT{v}\n" for k, n, v in slices)


FILES = {
    "T.0.bb": profile(("ka", 1, ":1:5"), ("kb", 1, ":2:6"), ("SYS_exit", 1, ":1:7")),
    "T.10.bb": profile(("kb", 1, ":1:9")),
    "T.2.bb": profile(("ka", 1, ""), ("kb", 1, ":1:8"), ("SYS_exit", 1, "")),
    "global.bbv": profile(("kb", 1, ":1:40 :2:0"), ("ka", 1, ":1:30")),
    "timer": "0 GPU_Init : TSC 0\n0 OnComplete kb TSC 20\n1 OnComplete ka TSC 30\n"
    "2 GPU_Fini : TSC 33\n",
}
FLAGS = "--cpu T.10.bb T.2.bb T.0.bb --gpu global.bbv --timer timer"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(flags, changes=()):
        for name, text in (FILES | dict(changes)).items():
            (tmp_path / name).write_text(text)
        return main(["import-xpupoint", *flags.split(), "--output", "out"])

    return run


def test_slices_are_matched_by_kernel_and_call(run, tmp_path):
    assert run(FLAGS) == 0
    cpu, gpu = read_streams(tmp_path / "out/vectors.npz")
    assert cpu.counts.toarray().tolist() == [[5, 0, 0, 0], [0, 6, 8, 9], [7, 0, 0, 0]]
    assert gpu.instructions().tolist() == [30, 40, 0]
    assert len(set(gpu.counts.indices)) == 2, "two kernels share a block"
    assert (tmp_path / "out/markers.txt").read_text() == "ka\nkb\nEXIT\n"
    assert (tmp_path / "out/run1.csv").read_text() == "slice,tsc_ticks\n0,10\n1,20\n2,3\n"


@pytest.mark.parametrize("flags", [FLAGS, "--gpu global.bbv --timer timer"])
def test_imported_files_go_through_selection_and_back(run, tmp_path, flags):
    assert run(flags) == 0
    select = "select --vectors out/vectors.npz --markers out/markers.txt --output regions.csv"
    assert main([*select.split(), "--pilot", "out/run1.csv", "--metric", "tsc_ticks"]) == 0
    assert main(["export", "xpupoint", "--regions", "regions.csv", "--output", "xpu.csv"]) == 0
    assert ",SYS_init,1,k" in (tmp_path / "xpu.csv").read_text()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("global.bbv", profile(("ka", 1, ":1:3")), "no partner for slice 1, call 1 of kb"),
        ("T.2.bb", profile(("kc", 1, ":1:3")), "slice 0, call 1 of kc, has no partner"),
        ("T.2.bb", "T:1:5\n", "not XPU-Point's"),
        ("T.0.bb", FILES["T.0.bb"].removesuffix("T:1:7\n"), "cut short at call 1 of EXIT"),
        ("timer", FILES["timer"].replace("ka", "kb"), "slice 1, call 2 of kb, has no partner"),
    ],
)
def test_files_of_different_runs_are_refused(run, tmp_path, capsys, name, text, message):
    assert run(FLAGS, {name: text}) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
