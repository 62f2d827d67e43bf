import json
import zipfile

import pytest
import yaml
from phasepoint import SNAKEFILE
from phasepoint.host.toolchain import read_tool
from phasepoint.support.files import write_text

PARENT_WORKFLOW = """
import phasepoint

rule all:
    input: "copy.json"

module profiling:
    snakefile: str(phasepoint.SNAKEFILE)
    config: config["phasepoint"]

use rule * from profiling as phasepoint_*

rule build:
    input: config["program"]
    output: "build/inner"
    shell: "cp {input:q} {output}"

rule copy:
    input: "results/inner/survey.json"
    output: "copy.json"
    shell: "cp {input} {output}"
"""


@pytest.fixture(scope="module")
def program(compile_program):
    return compile_program("phases.c", "-fopenmp", output="phäses 1")


@pytest.fixture(scope="module")
def tools(built, tmp_path_factory):
    """The checkout's compiler and Valgrind, so that only what the wheel ships is compiled."""
    receipts = built("tools/compiler.json", "tools/valgrind.json")
    prefixes = {tool.name: tool.prefixes for tool in map(read_tool, receipts)}
    # Optimising the back ends would take longer than all else here.
    quick, compiler = tmp_path_factory.mktemp("compiler"), read_tool(receipts[0]).find("bin/g++")
    write_text(quick / "bin/g++", f'#!/bin/sh\nexec "{compiler}" "$@" -O0')
    (quick / "bin/g++").chmod(0o755)
    return {
        "tools": prefixes | {"compiler": [str(quick), *prefixes["compiler"]]},
        "tools_dir": str(tmp_path_factory.mktemp("tools") / "öur tools"),
    }


def test_a_checkout_runs_its_own_files(root):
    assert root.resolve() / "Snakefile" == SNAKEFILE


def test_the_wheel_holds_every_file_of_the_package_and_the_pipeline(wheel, root):
    packages = ("phasepoint", "snakemake_logger_plugin_phasepoint")
    places = {f"scripts/{name}": name for name in packages} | {
        name: f"phasepoint/_shipped/{name}"
        for name in ("benchmarks", "native", "profiles", "rules", "workflow")
    }
    wanted = {
        f"{place}/{file.relative_to(root / source)}"
        for source, place in places.items()
        for file in (root / source).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    } | {"phasepoint/_shipped/Snakefile", "phasepoint/_shipped/config.yaml"}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_the_installation_does_not_reach_into_the_checkout(installed, installation, tmp_path):
    done = installed(tmp_path, "python", "-c", "import phasepoint; print(phasepoint.SNAKEFILE)")
    assert done.stdout.startswith(str(installation.resolve()))


def test_help_imports_nothing_slow(installed, tmp_path):
    done = installed(tmp_path, "python", "-X", "importtime", "-m", "phasepoint", "--help")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "phasepoint.cli" in imported
    assert not imported & {"matplotlib", "numba", "numpy", "pandas", "snakemake"}


def test_compiled_loops_are_cached_for_the_user(installed, tmp_path):
    (tmp_path / "two.bb").write_text("T:1:10 :2:5\nT:1:1 :3:50\n" * 5)
    installed(tmp_path, "phasepoint", "select", "--vectors=two.bb", "--output=regions.csv")
    assert list((installed.cache / "phasepoint/numba").rglob("*.nbi"))


def test_an_openmp_program_gets_its_report_whatever_the_folders_are_called(
    installed, program, tools, tmp_path
):
    folder = tmp_path / "wörk dir"
    folder.mkdir()
    (folder / "tools.yaml").write_text(yaml.safe_dump(tools))
    installed(
        *(folder, "phasepoint", "run", "mön run", "--configfile=tools.yaml", "--markers=openmp"),
        *("--threads=2", "--runs=1", "--pilots=0", "--regions=5", "--", program, "40"),
    )
    summary = json.loads((folder / "results/mön run/summary.json").read_bytes())
    assert summary["metrics"]["wall_ns"]["estimate"] > 0
    assert "mön run" in (folder / "results/mön run/report.html").read_text()


def test_another_workflow_uses_ours_as_a_module(installed, program, tools, tmp_path):
    (tmp_path / "Snakefile").write_text(PARENT_WORKFLOW)
    ours = {"workloads": {"inner": {"command": "build/inner 5", "timing": {"runs": 3}}}, **tools}
    config = {"program": str(program), "phasepoint": ours}
    (tmp_path / "parent.yaml").write_text(yaml.safe_dump(config))
    snakemake = (tmp_path, "python", "-m", "snakemake", "--configfile=parent.yaml", "--cores=2")

    installed(*snakemake)
    assert "openmp" in (tmp_path / "copy.json").read_text()
    assert not (tmp_path / "results/inner/profile").exists()

    planned = installed(*snakemake, "--dry-run", "results/inner/report.html").stdout
    # Three scoring runs, and the two pilots of our defaults.
    assert planned.count("rule phasepoint_time:") == 5
