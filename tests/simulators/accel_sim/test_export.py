"""The warm-up of a reduced list, which is measured where the traces are at hand."""

import subprocess
from pathlib import Path

import pytest
from phasepoint.simulators.accel_sim import reader
from phasepoint.simulators.accel_sim.reach import reaches


@pytest.fixture
def loads(tmp_path, trace_text):
    """Writes a run. Each launch reads the words at these addresses."""

    def write(*launches):
        paths = [tmp_path / f"kernel-{number + 1}.traceg" for number in range(len(launches))]
        for path, addresses in zip(paths, launches, strict=True):
            warp = [f"0000 00000001 1 R2 LDG.E 1 R4 4 2 {address:#x}" for address in addresses]
            path.write_text(trace_text([warp]))
        (tmp_path / "kernelslist.g").write_text("".join(f"{path.name}\n" for path in paths))
        return paths

    return write


def test_a_warm_up_reaches_back_to_the_last_use_of_each_sector(loads):
    traces = loads([0], [0], [32], [128], [0, 128], [256])
    regions = [range(0, 1), range(4, 5), range(5, 6)]
    assert list(reaches(traces, regions)) == [range(0, 1), range(1, 5), range(5, 6)]


def test_it_ends_where_the_launches_have_filled_the_cache_twice(loads):
    traces = loads(*(range(4096 * n, 4096 * n + 1024, 128) for n in [*range(9), 0]))
    assert list(reaches(traces, [range(9, 10)], l2_bytes=2048)) == [range(5, 10)]


def test_data_from_long_before_are_warmed_by_default(loads, export, choose):
    loads([0], [128], *[[256]] * 30, [128], [384], [512])
    choose([32, 34])
    kept = export("accel-sim --kernelslist kernelslist.g").out.split()
    assert kept == [f"kernel-{number}.traceg" for number in [*range(2, 34), 35]]


@pytest.mark.parametrize("memories", ["1", "64"])
def test_a_reduced_list_gives_the_whole_runs_figures(tools, make_run, export, choose, memories):
    def cycles(listed):
        Path("own.config").write_text(f"-gpgpu_n_mem {memories}\n-gpgpu_cache:dl2 S:4:128:8,L\n")
        words = ["../bin/accel-sim.out", "-config", "../own.config", "-trace", listed]
        log = subprocess.check_output(words, cwd="traces", text=True)
        return reader.read(Path("log"), iter(log.splitlines(True))).table.gpu_sim_cycle

    make_run(60, arrays=6).parent.rename("traces")
    choose(launches := [9, 30, 31, 55])
    export("accel-sim --kernelslist traces/kernelslist.g --output traces/regions.g")
    reduced = cycles("regions.g")
    assert reduced[launches].tolist() == cycles("kernelslist.g")[launches].tolist()
    assert len(reduced) < 30
