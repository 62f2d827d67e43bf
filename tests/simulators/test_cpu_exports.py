import json
from pathlib import Path

import pandas as pd
import pytest
from phasepoint.cli import main
from phasepoint.formats.blocks import ProfileNotes, write_blocks, write_notes
from phasepoint.formats.streams import Stream, write_npz
from phasepoint.simulators.registry import exports
from scipy.sparse import csr_array

OPENMP = ["app+0x10", "app+0x20", "app+0x10", "app+0x20", "app+0x10", "EXIT"]
PIN = """I: 0
S: 0x4000 1 /bin/app 0x4000 + 0x0 # a.c:1
T:1:8000
S: 0x4010 50 /bin/app 0x4000 + 0x10 # a.c:2
T:1:8000
S: 0x4010 70 /bin/app 0x4000 + 0x10 # a.c:2
T:1:7900 :2:100
S: 0x4020 95 /bin/app 0x4000 + 0x20 # a.c:3
T:2:50
Block id: 1 0x4010:0x4018 static instructions: 4 block count: 5975 block size: 9
Block id: 2 0x4020:0x4028 static instructions: 5 block count: 30 block size: 9
End of bb
"""


def test_warm_up_shrinks_to_fit_and_no_region_is_lost(export, choose):
    choose([0, 1, 5], lengths=[100] * 6, interval=100)
    advice = export("simpoint --warmup 200 --output app.simpoints").err
    assert Path("app.simpoints").read_text() == "0 0\n1 1\n5 2\n"
    assert Path("app.weights").read_text() == "0.333333 0\n0.333333 1\n0.333333 2\n"
    assert advice.splitlines() == [
        "region 0: checkpoint 1, start 0, warm-up 0",
        "region 1: checkpoint 2, start 0, warm-up 100",
        "region 2: checkpoint 3, start 300, warm-up 200",
        "gem5: --take-simpoint-checkpoints=app.simpoints,app.weights,100,200",
    ]
    scripts = [word for word in export("sniper --warmup 200").out.split() if "icount" in word]
    assert scripts == ["roi-icount:0:0:100", "roi-icount:0:100:100", "roi-icount:300:200:100"]


def test_a_gem5_profile_gives_gem5_its_own_interval(export, shared_data):
    vectors = shared_data / "simpoint/susan/input.bb.gz"
    main(["select", "--vectors", str(vectors), "--regions", "5", "--output", "regions.csv"])
    assert ",10000000,500" in export("simpoint --warmup 500 --output points").err
    weights = [float(line.split()[0]) for line in Path("points.weights").read_text().splitlines()]
    assert sum(weights) == pytest.approx(1, abs=1e-5)


def test_missing_checkpoints_are_listed(export, choose):
    choose([0, 1, 5])
    for name in ("cpt.simpoint_01_inst_0_weight_0.3_interval_100_warmup_100", "cpt.SimPoint2"):
        Path(name).mkdir()
        Path(name, "m5.cpt").touch()
    assert "no checkpoint for region 0." in export("simpoint --checkpoints .", 2).err


@pytest.mark.parametrize(
    ("tool", "columns"),
    [
        ("simpoint", {"lengths": [100, 250, 100]}),
        ("simpoint --interval 100", {"lengths": [100, 250, 100]}),
        ("simpoint", {"lengths": [30, 100, 100], "interval": 100}),
        ("simpoint", {"markers": OPENMP}),
        ("pinpoints", {"markers": OPENMP, "lengths": [5] * 6}),
        ("pinpoints", {"metric": "gpu_ns", "lengths": [5] * 6}),
        ("sniper", {"markers": ["ka", "kb"], "lengths": [5] * 6}),
        ("looppoint", {"markers": ["ka", "kb"]}),
    ],
)
def test_a_wrong_export_is_refused_with_the_route_that_works(export, choose, tool, columns):
    choose([1], **columns)
    assert "phasepoint run NAME --interval N" in export(f"{tool} --output out", 2).err
    assert not list(Path().glob("out*"))


def test_pinpoints_rows(export, choose):
    choose([0, (2, 3)], lengths=[100, 102, 99, 100])
    assert export("pinpoints").out.splitlines()[1:] == [
        "cluster 0 from slice 0,0,1,0,100,0.50000",
        "cluster 1 from slice 2,0,2,203,401,0.50000",
    ]
    choose([2], ["INTERVAL"] * 3)
    assert "--interval" in export("pinpoints", 2).err
    assert "slice 2,global,1,201,300,1.00000" in export("pinpoints --interval 1e2").out


def test_looppoint_from_a_pin_profile(export, choose):
    choose([2])
    Path("pin.bb").write_text(PIN)
    assert export("looppoint --vectors pin.bb --warmup 1").out.splitlines()[1:] == [
        "cluster 0 from slice 2,global,1,0x4010,app,0x10,70,0x4020,app,0x20,95,20,8000,"
        "1.00000,3.000,simulation",
        "Warmup for regionid 1,global,2,0x4010,app,0x10,50,0x4010,app,0x10,70,20,8000,"
        "0.00000,0.000,warmup:1",
    ]
    assert json.loads(export("looppoint --vectors pin.bb --warmup 1 --json").out) == {
        "1": {
            "simulation": {
                "start": {"pc": 16400, "global": 70},
                "end": {"pc": 16416, "global": 95},
            },
            "multiplier": 3.0,
            "warmup": {"start": {"pc": 16400, "count": 50}, "end": {"pc": 16400, "count": 70}},
        }
    }
    Path("pin.bb").write_text("T:1:5\n" * 4)
    assert "an `S:` or `M:` line" in export("looppoint --vectors pin.bb", 2).err


def test_looppoint_from_address_markers(export, choose):
    choose([(2, 4)], OPENMP, [10] * 6)
    assert "--load-address app=" in export("looppoint --markers markers.txt", 2).err
    command = "looppoint --load-address app=0x400000"
    assert "Add --markers" in export(f"{command} --warmup 1", 2).err
    rows = export(f"{command} --markers markers.txt --warmup 5").out.splitlines()
    assert ",0x400020,app,0x20,1,0x400010,app,0x10,3,2,30," in rows[1]
    assert ",0x400010,app,0x10,1,0x400020,app,0x20,1,1," in rows[2]


def test_looppoint_warms_up_for_a_turn_of_the_programs_loop(export, choose):
    choose([8], ["app+0x10", "app+0x20", "app+0x30"] * 4, [10] * 12)
    command = "looppoint --load-address app=0"
    assert "caches start cold" in export(command).err
    warmup = export(f"{command} --markers markers.txt").out.splitlines()[2]
    assert ",0x20,app,0x20,2,0x20,app,0x20,3," in warmup


def test_a_long_region_needs_no_markers_file(export, choose):
    choose([(2, 4)], OPENMP, [10] * 6, end_passes=2)
    row = export("looppoint --load-address app=0x400000").out.splitlines()[1]
    assert ",0x400020,app,0x20,1,0x400010,app,0x10,3,2,30," in row
    script = export("sniper").out
    assert "start:address:app+0x20:count1" in script and "stop:address:app+0x10:count3" in script
    choose([(1, 3)], ["ka", "kb", "kc", "ka"], [10] * 4)
    assert ",11,40,ka,1,ka,2," in export("xpupoint").out


def test_sniper_by_address(export, choose, run_script):
    choose([3, 5], OPENMP)
    middle, last = run_script(export("sniper").out, "run-sniper", "--", "./app")
    assert middle == [
        *("-d", "sniper/region-0", "-v", "--roi-script", "-ssimuserroi"),
        "--trace-args=-control start:address:app+0x10:count2:global",
        "--trace-args=-control stop:address:app+0x20:count2:global",
        *("--", "./app"),
    ]
    assert not any("stop" in word for word in last)
    warmed = export("sniper --warmup 2 --markers markers.txt").out
    assert (
        "--no-cache-warming '--trace-args=-control warmup-start:address:app+0x10:count1" in warmed
    )


def test_sniper_built_with_pinplay(export, choose):
    choose([3], OPENMP)
    assert "--trace-args=-pinplay:control start:address" in export("sniper --pinplay").out


def checkpoint(number, slice_):
    return f"cpt.simpoint_{number:02}_inst_{slice_ * 100 - 10}_weight_0.5_interval_100_warmup_10"


def test_checkpoints_are_numbered_as_gem5_sorts_them(export, choose):
    choose(range(1, 121), interval=100)
    advice = export("simpoint --numbers numbers --output app.simpoints").err
    listed = sorted(checkpoint(at, at + 1) for at in range(120))
    for region, number in (
        map(int, row.split()) for row in Path("numbers").read_text().splitlines()
    ):
        assert listed[number - 1] == checkpoint(region, region + 1)
    assert "region 100: checkpoint 11," in advice and "region 10: checkpoint 21," in advice


@pytest.mark.parametrize(
    ("taken", "message"),
    [
        ([(0, 1), (1, 5)], None),
        ([(0, 1), (1, 6)], "100 instructions after 600, but region 1 is 100 after 500"),
        ([(0, 1), (1, 5), (1, 6)], "one checkpoint too many"),
        ([(0, 1), (1, 5), (2, 6)], "one checkpoint too many"),
    ],
)
def test_checkpoints_of_another_selection_are_refused(export, choose, taken, message):
    choose([1, 5], interval=100)
    for folder in (Path(checkpoint(*one)) for one in taken):
        folder.mkdir()
        (folder / "m5.cpt").touch()
    assert (message or "gem5:") in export("simpoint --checkpoints .", 2 if message else 0).err


@pytest.mark.parametrize("tool", ["simpoint", "pinpoints", "sniper"])
def test_instruction_counts_of_several_threads_are_refused(export, choose, tool):
    choose([1], interval=100, threads=2)
    assert "--threads 1" in export(tool, 2).err
    choose([1], interval=100, threads=1)
    export(tool)


@pytest.mark.parametrize(
    ("function", "left_out", "status"), [("main", 0, 0), ("pthread_create", 0, 2), ("main", 0.4, 2)]
)
def test_a_profile_with_no_count_of_threads(export, choose, function, left_out, status):
    choose([1], interval=100)
    write_notes(Path("profile.json"), ProfileNotes(2, 100, 1, left_out, []))
    write_blocks(Path("blocks.csv.gz"), pd.DataFrame({"module": ["a"], "function": [function]}))
    assert ("no repeatable place" in export("simpoint", status).err) == bool(status)


@pytest.mark.parametrize(("flag", "pc"), [("-no-pie", "0x400020"), ("-pie", "0x20")])
def test_looppoint_finds_where_gem5_loads_the_program(export, choose, compile_program, flag, pc):
    program = compile_program("phases.c", "-fPIE", flag, output="app")
    choose([2], OPENMP, end_passes=1)
    assert f",{pc},app,0x20,1," in export(f"looppoint --program {program}").out


@pytest.mark.parametrize("tool", exports())
def test_no_export_takes_regions_that_lost_a_row(export, choose, tool):
    choose([1, 2], interval=100)
    Path("regions.csv").write_text("\n".join(Path("regions.csv").read_text().splitlines()[:2]))
    assert "50% of the run are missing" in export(tool, 2).err


@pytest.mark.parametrize(("passes", "status"), [(3, 0), (4, 2)])
def test_an_address_that_is_also_passed_elsewhere_is_refused(export, choose, passes, status):
    choose([2], OPENMP)
    write_notes(Path("profile.json"), ProfileNotes(6, None, 1, 0, []))
    block = {"stream": "cpu", "column": 0, "rank": 0, "offset": 0x10, "instructions": 5}
    write_blocks(
        Path("blocks.csv.gz"), pd.DataFrame([block | {"module": "/a/app", "function": ""}])
    )
    write_npz(Path("vectors.npz"), [Stream("cpu", csr_array([[5 * passes]] + [[0]] * 5))])
    assert ("passes app+0x10 4 times" in export("sniper", status).err) == bool(status)
