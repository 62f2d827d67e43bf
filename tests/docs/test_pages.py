"""The manual cannot rot: its commands are run, its configs checked and its links followed."""

import functools
import glob
import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from phasepoint.cli import main, parse_arguments
from phasepoint.formats.config import read_config
from phasepoint.formats.sections import validated
from phasepoint.pipeline.schema import Config
from phasepoint.pipeline.workloads import Workloads

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)
CHECKED = {"sh", "yaml", "python", "mermaid"}
ONLY_SHOWN = {
    "text": "it is output",
    "cpp": "it is a fragment",
    "cmake": "it is a fragment",
    "toml": "it is a fragment",
}

# Every command is run, and must exit 0, unless it matches here. Ours still have their flags read.
NOT_RUN = {
    r"^phasepoint (transfers|optimize|topology(?! --(cpu|sweeps)))": "needs a GPU",
    r"^(sh ncu\.sh|patch -p0|benchmarks/rewrites/gpu_runs\.sh)": "needs a GPU",
    r"--slurm|^sbatch ": "needs Slurm",
    r"gem5\.opt|^SE=|^sh sniper\.sh|tracer_tool\.so|^accel-sim\.out": "needs a simulator",
    r"^phasepoint run \w+ --trace ": "needs a simulator; tests/simulators studies traces",
    r"designs/captures/|^champsim ": "needs a simulator",
    r"--reuse results/": "needs the pipelines that are only planned; tests/simulators has the like",
    r"PATH/TO/simpoint": "needs a peer",
    r"^sudo ": "needs root, and changes the machine",
    r"^python benchmarks/": "takes minutes",
    r"^make (report|test|install)": "takes minutes; CI runs make, and tests/pipeline GROMACS",
    r"~/phasepoint": "installs into the home folder; tests/pipeline/install has the like",
    r"^phasepoint topology --cpu": "sweeps for many seconds; tests/companions/machine runs it",
}
# These whole pipelines would take minutes together, so Snakemake only plans them.
PLANNED = {
    r"^phasepoint run .*(opencl|mpirun|--nvtx)": "tests/backends runs each back end",
    r"^(phasepoint run|snakemake) .*solver": "the README's command runs the same rules",
    r"^phasepoint run heat ": "the README's command runs the same rules",
    r"--target designs|results/(\S+/)?designs\.html": "tests/simulate runs these rules",
    r"^snakemake .*results/(machine|ports)/": "tests/companions runs these rules",
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return [text for found, text in FENCE.findall(page.read_text()) if found == language]


@functools.cache
def commands(page):
    """One may span lines, as a loop or a here-document does."""
    found, pending = [], ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines(keepends=True):
        pending += line
        parsed = subprocess.run(["bash", "-n"], input=pending, text=True, capture_output=True)
        if parsed.returncode == 0 and not parsed.stderr:
            found.append(pending.strip())
            pending = ""
    assert not pending
    return found


def matches(table, command):
    return any(re.search(pattern, command) for pattern in table)


def our_words(command):
    """The arguments of `phasepoint`, up to a redirection, if the command calls it."""
    command = re.sub(r"--wrap '(.*)'", r"\1", command)
    called = re.search(r"(?:^|bin/| )phasepoint ([a-z].*?)(?: [>|] .*)?$", command)
    return shlex.split(called[1], comments=True) if called else None


def in_shell(command, folder=None):
    done = subprocess.run(["bash", "-ec", command], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def run(command):
    # A Python of its own would spend longer on imports than on the work.
    if re.fullmatch(r"phasepoint (?!run|steady)[^<>|&;$]*", command):
        words = [w for word in our_words(command) for w in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        assert main(words) == 0, command
    else:
        in_shell(command)


@each_page
def test_every_block_is_of_a_known_kind(page):
    found = [language for language, _ in FENCE.findall(page.read_text())]
    assert set(found) <= CHECKED | ONLY_SHOWN.keys()
    assert 2 * len(found) == page.read_text().count("```")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
def test_the_commands_run(page, prepare_for):
    in_readme = [] if page == PAGES[0] else list(map(our_words, commands(PAGES[0])))
    for command in commands(page):
        words = our_words(command)
        repeats_readme = command.startswith("phasepoint run") and words in in_readme
        if not (matches(NOT_RUN | PLANNED, command) or repeats_readme):
            prepare_for(command)
            run(command)
        elif words:
            parse_arguments(words)


@each_page
def test_the_configs_are_accepted(page, tmp_path):
    for block in blocks(page, "yaml"):
        (tmp_path / "config.yaml").write_text(block)
        assert Workloads(validated(Config, read_config(tmp_path / "config.yaml"))).wanted


def test_the_pipelines_are_planned(prepare_for, tmp_path_factory):
    planned = [
        re.sub(r"^snakemake ", r"\g<0>--dry-run ", command).replace(
            "phasepoint run ", "phasepoint run --snakemake=--dry-run "
        )
        for page in PAGES
        for command in commands(page)
        if matches(PLANNED, command) and not matches(NOT_RUN, command)
    ]
    for number, workflow in enumerate(b for page in PAGES for b in blocks(page, "python")):
        Path(f"{number}.smk").write_text(workflow)
        planned.append(f"snakemake --snakefile {number}.smk --cores 1 --dry-run")
    planned = list(dict.fromkeys(planned))
    folders = [
        shutil.copytree(".", tmp_path_factory.mktemp("plan") / "copy", symlinks=True)
        for _ in planned
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(in_shell, planned, folders))


def test_the_graph_names_real_rules():
    rules = "".join(path.read_text() for path in ROOT.glob("rules/*.smk"))
    (graph,) = (block for page in PAGES for block in blocks(page, "mermaid"))
    boxes = re.findall(r"\w+", re.sub(r"^flowchart.*|-- [\w ]+ -->", "", graph))
    assert set(boxes) <= set(re.findall(r"^(?:rule|checkpoint) (\w+):", rules, re.MULTILINE))


@each_page
def test_the_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text())
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if section:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], file
