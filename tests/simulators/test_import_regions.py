import json
from pathlib import Path

import pytest
from phasepoint.cli import main
from phasepoint.formats.regions import read_regions

SIMPOINTS = "import simpoints a.simpoints --weights a.weights --output r.csv"
PINPOINTS = "import pinpoints a.csv --output r.csv"
ESTIMATE = "extrapolate --regions r.csv --measurements new.csv --output e.json"
FILES = {
    "a.simpoints": "7 0\n2 3\n",
    "a.weights": "0.25 3\n0.75 0\n",
    "new.csv": "region,cycles,cpi\n0,1000,1\n3,3000,3\n",
    "old.csv": "region,cycles,cpi\n0,2000,2\n3,2000,2\n",
}
BY_COUNT = (
    "cluster 3 from slice 2,0,4,2001,3000,0.25000\ncluster 0 from slice 7,0,1,7001,8000,0.75000\n"
)
BY_ADDRESS = (
    "cluster 3 from slice 2,global,4,0x4010,app,0x10,70,0x4020,app,0x20,95,20,8000,0.25000,3.000,"
    "simulation\n"
    "cluster 0 from slice 7,global,1,0x4020,app,0x20,99,0x0,no_image,0x0,0,0,8000,0.75000,9.000,"
    "simulation\n"
)
BY_KERNEL = (
    "cluster 3 from slice 2,0,4,577,1506,ka,1,kb,1,0.25000,2.00000,simulation\n"
    "cluster 0 from slice 7,0,1,2001,2500,kb,4,SYS_exit,1,0.75000,6.00000,simulation\n"
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """What the last command printed, or else the first error."""
    monkeypatch.chdir(tmp_path)

    def commands(*lines, files=()):
        for name, text in (FILES | dict(files)).items():
            Path(name).write_text(text)
        for line in lines:
            status, printed = main(line.split()), capsys.readouterr()
            if status:
                return printed.err
        return printed.out

    return commands


def result():
    return json.loads(Path("e.json").read_text())


def test_simpoints_are_paired_by_cluster_and_export_again(run):
    printed = run(f"{SIMPOINTS} --interval 1000", "export simpoint --regions r.csv --weights w")
    assert (printed, Path("w").read_text()) == ("2 3\n7 0\n", "0.25 3\n0.75 0\n")
    assert run("export pinpoints --regions r.csv").endswith(BY_COUNT)


def test_without_the_runs_length_there_are_rates_and_ratios_but_no_totals(run):
    run(SIMPOINTS, f"{ESTIMATE} --metric cpi")
    assert (result()["estimate"], result()["low"]) == (1.5, None)
    assert "--slices" in run(f"{ESTIMATE} --metric cycles")
    run(f"{ESTIMATE} --metric cycles --baseline old.csv")
    assert (result()["estimate"], result()["ratio"]["estimate"]) == (None, 0.75)
    run(f"{SIMPOINTS} --slices 8", f"{ESTIMATE} --metric cycles")
    assert result()["estimate"] == 12000


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.weights": "0.75 0\n"}, "a.weights: lacks cluster 3"),
        ({"a.weights": "0.75 0\n", "a.simpoints": "7 0\n"}, "25% of the run are missing"),
        ({"a.simpoints": FILES["a.weights"]}, "line 1: is '0.25 3'"),
        ({"a.simpoints": "7 0\n7 3\n"}, "interval 7 twice"),
        ({"a.simpoints": ""}, "is empty"),
    ],
)
def test_damaged_simpoints_are_refused(run, files, message):
    assert message in run(SIMPOINTS, files=files)
    assert not Path("r.csv").exists()


def test_regions_dropped_on_purpose_leave_their_weight_to_the_rest(run):
    run(f"{SIMPOINTS} --partial", files={"a.weights": "0.2 3\n0.6 0\n"})
    assert [r.weight for r in read_regions(Path("r.csv"))] == pytest.approx([0.25, 0.75])


def test_a_short_simulation_shows_beside_the_others(run):
    dump = "---- Begin Simulation Statistics\nsimInsts {}\n---- End Simulation Statistics\n"
    files = {"new.csv": dump.format(1000) + dump.format(600)}
    assert "has 600 instructions" in run(SIMPOINTS, ESTIMATE, files=files)


@pytest.mark.parametrize(
    ("rows", "export"),
    [
        (BY_COUNT, "pinpoints"),
        (BY_COUNT.replace("2,0,4", "2,global,4").replace("7,0,1", "7,global,1"), "pinpoints"),
        (BY_ADDRESS, "looppoint --load-address app=0x4000"),
        (BY_KERNEL, "xpupoint"),
    ],
    ids=["count", "global", "address", "kernel"],
)
def test_pinpoints_export_as_they_came(run, rows, export):
    text = f"# Regions\ncomment,thread-id\n\n{rows}Warmup for regionid 1,global,5,0x10\n"
    assert rows in run(PINPOINTS, f"export {export} --regions r.csv", files={"a.csv": text})


def test_pinpoints_saved_by_a_spreadsheet(run):
    text = "My regions\n" + BY_COUNT.replace(",", ";").replace(".", ",")
    assert BY_COUNT in run(PINPOINTS, "export pinpoints --regions r.csv", files={"a.csv": text})


def test_a_longer_pinpoint_is_counted_less_often(run):
    text = BY_COUNT.replace("3000", "4000") + "# Total instructions in workload = 16000\n"
    run(PINPOINTS, f"{ESTIMATE} --metric cycles", files={"a.csv": text})
    assert result()["estimate"] == 12 * 1000 + 2 * 3000
    assert "differ in length" in run("export simpoint --regions r.csv")


def test_even_pinpoints_become_simpoints(run):
    assert (
        run(PINPOINTS, "export simpoint --regions r.csv", files={"a.csv": BY_COUNT}) == "2 3\n7 0\n"
    )
