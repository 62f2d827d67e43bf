"""Two ranks of real MPI programs."""

import shutil

import pytest
from phasepoint.formats.blocks import read_notes
from phasepoint.formats.survey import read_survey

MPIRUN = ["mpirun", "-np", "2"]
# CI runs as root, perhaps on one core. Shared memory is the only transport that the tests need.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}


@pytest.fixture(scope="module")
def ranks(compile_with):
    return compile_with("mpicc", "ranks.c")


def check_joint_profile(markers, table):
    # MPI_COMM_SELF's barriers cut nothing, and the ranks reduce from different lines.
    assert len(markers) == 21 and len(set(markers)) == 2
    work = table[table["function"] == "work"].groupby(["slice", "rank"])["count"].sum()
    assert work.index.tolist() == [(step, step % 2) for step in range(20)]
    assert work.nunique() == 1


def test_a_plain_mpirun_command_gives_one_joint_profile(stages, ranks):
    command = [*MPIRUN, ranks]
    check_joint_profile(*stages.profile(command, ["markers", "mpi", "valgrind"], env=OPEN_MPI))
    assert len(stages.time(command, ["markers", "mpi"], env=OPEN_MPI)) == 21


def test_the_pipeline_surveys_profiles_and_selects_under_a_launcher(
    ranks, snakemake, load_profile, tmp_path
):
    workload = {"command": [str(ranks)], "launcher": MPIRUN, "environment": OPEN_MPI, "threads": 1}
    config = {"workloads": {"w": workload}, "select": {"regions": 4}, "timing": {"pilots": 1}}
    snakemake(tmp_path, "results/w/regions.csv", config=config)
    results = tmp_path / "results/w"
    assert read_survey(results / "survey.json").markers == "mpi"
    assert read_notes(results / "profile.json").ranks == 2
    check_joint_profile(*load_profile(results))


def test_fortran_collectives_are_markers_too(stamped, compile_with):
    if not shutil.which("gfortran"):
        pytest.skip("gfortran is not on the PATH")
    command = [*MPIRUN, compile_with("mpif90", "ranks.f90")]
    first, _ = stamped(command, "mpi", **OPEN_MPI)
    assert len(first.markers) == 6
    assert all(marker.startswith("ranks+0x") for marker in first.markers)


@pytest.mark.parametrize("compiler", ["mpicc", "mpicc_abi"])
@pytest.mark.parametrize("start", ["world", "sessions"])
def test_large_counts_sessions_and_the_standard_abi(stamped, compile_with, compiler, start):
    command = [*MPIRUN, compile_with(compiler, "collectives.c"), start]
    both = stamped(command, "mpi", **OPEN_MPI)
    assert [(process.rank, len(process.markers)) for process in both] == [(0, 5), (1, 5)]


def test_a_large_count_form_works_where_the_library_lacks_it(stamped, compile_with):
    both = stamped([*MPIRUN, compile_with("mpicc", "weak_counts.c", "-fPIC")], "mpi", **OPEN_MPI)
    assert [len(process.markers) for process in both] == [1, 1]


def test_mpichs_rank_wins_over_one_inherited_from_a_slurm_step(stamped, compile_program):
    (process,) = stamped([compile_program("counted.c"), "long", "1"], PMIX_RANK="0", PMI_RANK="1")
    assert process.rank == 1


@pytest.mark.parametrize("name", ["libmpi_abi.so.1", "libmpi_gnu_123.so.12", "libmpifort.so.12"])
def test_an_mpi_librarys_own_instructions_stay_out(stages, compile_program, name):
    library = shutil.copy(compile_program("counted.c", "-shared", "-fPIC"), stages.folder / name)
    command = [compile_program("counted.c"), "reload", library, library]
    _, table = stages.profile(command, ["markers", "valgrind"])
    assert len(table) and not table["module"].str.endswith(name).any()
