"""Real programs under our Valgrind tool, against counts made by hand."""

import gzip
import shutil

import pytest
from phasepoint.formats.blocks import read_notes

MARKED = ["markers", "valgrind"]
BY_HAND = ["count_down", "branchy", "skip_if_zero", "copy_and_compare"]


@pytest.fixture(scope="module")
def counted(compile_program):
    return compile_program("counted.c")


def totals(table, functions=BY_HAND):
    return table[table["function"].isin(functions)].groupby("slice")["count"].sum().to_dict()


def test_counts_are_exact_for_loops_branches_rep_and_threads(stages, counted):
    markers, table = stages.profile([counted, "exact"], MARKED)
    names = ["loop", "branches", "jrcxz", "rep", "threads"]
    assert markers == [f"mark:{name}" for name in names] + ["EXIT"]
    assert totals(table) == {0: 2001, 1: 4501, 2: 3 + 5, 3: 7, 4: 3 * 1_000_001}
    assert read_notes(stages.folder / "profile.json").threads >= 3


def test_counts_pass_32_bits_all_the_way_to_the_simpoint_file(stages, counted):
    _, table = stages.profile([counted, "wide"], MARKED)
    assert totals(table, ["long_block"]) == {0: 5_000_000_001}
    assert b":5000000000 " in gzip.decompress((stages.folder / "vectors.bb.gz").read_bytes())


def test_spin_waiting_stays_out(stages, counted):
    _, table = stages.profile([counted, "spin"], MARKED)
    # The way in (nop, compare, branch) and the return.
    assert totals(table, ["spin_until"]) == {0: 4}


def test_our_own_code_stays_out_and_so_does_what_it_calls(stages, counted):
    _, table = stages.profile([counted, "marks", "a", "a", "a-new-and-rather-long-name"], MARKED)
    assert not table["module"].str.contains("libphasepoint|vgpreload").any()
    # A new name makes the library allocate and write a file, all in libc.
    assert not table[table["slice"].isin([1, 2])]["module"].str.contains("libc").any()


def test_a_block_keeps_its_id_when_its_library_moves(stages, counted, compile_program):
    library = compile_program("counted.c", "-shared", "-fPIC", output="libone.so")
    other = shutil.copy(library, stages.folder / "libother.so")
    _, table = stages.profile([counted, "reload", library, other], MARKED)
    first, again, elsewhere = (
        set(rows["id"]) for _, rows in table[table["function"] == "branchy"].groupby("slice")
    )
    assert first == again
    assert len(elsewhere) == len(first) and not elsewhere & first


def test_ids_are_the_same_in_another_run_that_executes_other_code(stages, counted):
    tables = [stages.profile([counted, *mode], MARKED)[1] for mode in (["exact"], ["long", 9])]
    one, other = (set(table[table["function"] == "count_down"]["id"]) for table in tables)
    assert one == other and len(one) == 2


def test_fork_and_exec_continue_one_sequence_of_slices(stages, counted):
    markers, table = stages.profile([counted, "fork"], MARKED)
    assert markers == ["mark:parent", "mark:child", "mark:parent", "mark:loop", "EXIT"]
    assert totals(table) == {0: 21, 1: 41, 2: 61, 3: 81}
    assert len(stages.time([counted, "fork"], ["markers"])) == 5


@pytest.mark.parametrize("way", ["_exit", "_Exit", "quick_exit"])
def test_a_program_may_leave_without_its_exit_handlers(stages, counted, way):
    markers, table = stages.profile([counted, "leave", way], MARKED)
    assert markers == ["mark:loop", "EXIT"] and totals(table) == {0: 21, 1: 41}
    assert len(stages.time([counted, "leave", way], ["markers"])) == 2


def test_a_launcher_script_is_followed_to_its_programs(stages, counted):
    script = ["bash", "-c", '"$0" long 10; "$0" long 20; true', counted]
    markers, table = stages.profile(script, MARKED)
    assert markers == ["mark:loop", "mark:loop", "EXIT"]
    assert totals(table) == {0: 21, 1: 41}
    assert not table["module"].str.endswith("bash").any()


def test_openmp_gives_a_slice_for_each_outermost_region(stages, compile_program):
    command = [compile_program("phases.c", "-fopenmp"), 20]
    markers, table = stages.profile(command, ["markers", "openmp", "valgrind"])
    assert len(markers) == 1 + 2 * 20 + 2 + 1
    assert len(set(markers)) == 5 and markers[0].startswith("phases+0x")
    assert not table["module"].str.contains("libgomp").any()
    times = stages.time(command, ["markers", "openmp"])
    assert times["slice"].tolist() == list(range(len(markers)))
    assert (times[["wall_ns", "tsc_ticks"]] > 0).all().all()


def test_fixed_intervals_end_within_a_block_of_each_multiple(stages, counted):
    markers, table = stages.profile(
        [counted, "long", 10**6], ["valgrind"], "--option=interval=100000"
    )
    ends = table.groupby("slice")["count"].sum().cumsum().tolist()
    assert markers == ["INTERVAL"] * (len(ends) - 1) + ["EXIT"] and len(ends) > 20
    assert all(0 <= end - 100_000 * n < 100 for n, end in enumerate(ends[:-1], 1))
    assert sum(totals(table).values()) == 2 * 10**6 + 1
    assert read_notes(stages.folder / "profile.json").threads == 1


@pytest.mark.parametrize("copies", [1, 2])
def test_working_processes_are_counted_and_their_shell_is_not(stages, counted, copies):
    script = ["bash", "-c", '"$0" long 1000000 & ' * copies + "wait", counted]
    stages.profile(script, ["valgrind"], "--option=interval=100000")
    assert read_notes(stages.folder / "profile.json").threads == copies
