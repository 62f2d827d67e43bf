"""A config's text becomes settings: as typed, with defaults, or with one clear message."""

import json
import re
import subprocess
import sys

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.backends import choices
from phasepoint.cli import main
from phasepoint.formats.config import read_config
from phasepoint.formats.sections import validated
from phasepoint.formats.workload import read_workload
from phasepoint.pipeline.schema import Config
from phasepoint.pipeline.workloads import Workloads
from phasepoint.support.errors import InputError

WORDS = ["1.10", "010", "1:30", "no", "null", "~", "0x1F", "1_000", "2024-01-01", "+.5", "1e3"]
TYPED = ", ".join(WORDS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("settings") / "config.yaml"

    def read_(text):
        path.write_text(text)
        return validated(Config, read_config(path))

    return read_


def test_words_stay_as_typed_wherever_they_are(read):
    config = read(f"""
        workloads:
          010:
            command: [{TYPED}]
            launcher: [{TYPED}]
            inputs: [{TYPED}]
            directory: 1.10
            environment: {{ON: off, SEED: 0123, EMPTY: }}
            profiler: {{command: [{TYPED}], cpu: 1.10}}
        optimize:
          1e3: {{source: a, build: "{{source}}", run: "{{program}}", options: [{TYPED}]}}
        ports: {{programs: {{no: {{cpp: a, arguments: [{TYPED}], flags: {{cpp: [{TYPED}]}}}}}}}}
    """)
    mine, port = Workloads(config)["010"], config.ports.programs["no"]
    assert mine.command == mine.launcher == mine.inputs == mine.profiler.command == WORDS
    assert config.optimize["1e3"].options == port.arguments == port.flags["cpp"] == WORDS
    assert mine.directory == mine.profiler.cpu == "1.10"
    assert mine.environment == {"ON": "off", "SEED": "0123", "EMPTY": ""}


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.from_regex(r"[0-9yYnN~][0-9._:+xeE-]{0,6}[0-9]", fullmatch=True), min_size=1))
def test_any_word_that_looks_like_a_number_stays_a_word(read, words):
    assert (
        read(f"workloads: {{w: {{command: [{', '.join(words)}]}}}}").workloads["w"].command == words
    )


@pytest.mark.parametrize("as_module", [False, True])
def test_words_stay_as_typed_under_snakemake_itself(root, tmp_path, as_module):
    ours = f"{{workloads: {{1.10: {{command: [echo, {TYPED}], environment: {{SEED: 0123}}}}}}}}"
    (tmp_path / "mine.yaml").write_text(f"inner: {ours}" if as_module else ours)
    (tmp_path / "Snakefile").write_text(
        f'configfile: "mine.yaml"\nmodule ours:\n  snakefile: "{root}/Snakefile"\n'
        '  config: config["inner"]\nuse rule * from ours as ours_*\n'
    )
    flags = [] if as_module else [f"--snakefile={root}/Snakefile", "--configfile=mine.yaml"]
    words = [sys.executable, "-m", "snakemake", "results/1.10/workload.json", "--cores=1", *flags]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    workload = read_workload(tmp_path / "results/1.10/workload.json")
    assert workload.command[1:] == WORDS and "SEED" in workload.environment


def test_numbers_and_choices_get_their_type_from_the_setting(read):
    mine = Workloads(
        read("""
            select:
            timing: {runs: 010}
            workloads: {w: {command: X, markers: OpenMP, window: All, scratch: no, timeout: 1e3}}
        """)
    )["w"]
    assert (mine.command, mine.markers, mine.window) == (["X"], "openmp", "all")
    assert (mine.scratch, mine.timeout, mine.timing.runs, mine.timing.pilots) == (
        False,
        1000,
        10,
        2,
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("select: {region: 5}", "select.region is not a setting. Did you mean regions?"),
        (
            "workloads: {w: {comand: x}}",
            "workloads.w.comand is not a setting. Did you mean command?",
        ),
        ("zzz: 1", "zzz is not a setting. The keys here are workloads, select"),
        ("workloads: {w: {interval: 1e7}}", "write it in digits"),
        ("workloads: {w: {threads: 0}}", "workloads.w.threads: '0' should be greater than 0."),
        ("workloads: {w: {markers: omp}}", "workloads.w.markers: 'omp' should be 'auto', "),
        ("workloads: {w: {window: most}}", "workloads.w.window: 'most' should be 'auto' or 'all'"),
        ("workloads: {w: {window: {start: a}}}", "workloads.w.window.start is not a setting"),
        ('workloads: {w: {command: "a \'b"}}', "workloads.w.command: No closing quotation. Check"),
        ("workloads: {w: {command: [a, {b}]}}", "one string or a list of words"),
        ("workloads: {w: {reported_time: (}}", "is not a regular expression"),
        ("workloads: {w: {timeout: inf}}", "It is in seconds."),
        ("workloads: {w: ./solver}", "workloads.w should hold settings"),
        ("ports: {programs: {p: {cuda: a}}}", "ports.programs.p.cpp is missing"),
        ("machine: {gpu: first}", "Give a GPU's number"),
    ],
)
def test_a_wrong_setting_says_what_to_write(read, text, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        read(text)


def doubling(link):
    return "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {link(n)}\n" for n in range(99))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: " + "[" * 100_000, "nested more than"),
        (doubling(lambda n: f"[*a{n}]"), "nested more than"),
        (doubling(lambda n: f"[*a{n}, *a{n}]"), "aliases expanded"),
        (doubling(lambda n: f"{{<<: [*a{n}, *a{n}, *a{n}]}}"), "aliases expanded"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
    ],
    ids=["deep", "deep by aliases", "lists", "merges", "long text", "circular"],
)
def test_yaml_that_would_not_end_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_adjusting_a_benchmark_keeps_its_other_settings(read):
    timing = Workloads(read("workloads: {gromacs-short: {timing: {runs: 9}}}"))[
        "gromacs-short"
    ].timing
    assert timing.model_dump() == {"pilots": 1, "runs": 9, "baselines": 1}


def test_a_benchmark_is_adjusted_without_those_that_share_its_settings(read):
    before = Workloads(read("workloads:"))["gromacs-b"]
    after = Workloads(read("workloads: {gromacs-a: {environment: {MINE: 1}}}"))
    assert after["gromacs-a"].environment["MINE"] == "1" and after["gromacs-b"] == before


def test_two_names_cannot_share_a_folder(read):
    with pytest.raises(InputError, match="share one folder"):
        Workloads(read("workloads: {<results>: {command: a}, (results): {command: a}}"))


def test_a_word_need_not_be_utf8():
    config = validated(Config, {"workloads": {"w": {"command": ["a", "\udcff"]}}})
    assert Workloads(config)["w"].command == ["a", "\udcff"]


def test_the_schema_has_the_back_ends_choices_and_accepts_our_benchmarks(capsys, root):
    assert main(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    assert schema["$defs"]["Workload"]["properties"]["markers"]["enum"] == choices()["markers"]
    jsonschema.validate(yaml.safe_load((root / "benchmarks/workloads.yaml").read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"select": {"regions": 0}}, schema)
