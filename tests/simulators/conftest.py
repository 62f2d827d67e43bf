import os
import subprocess
from pathlib import Path

import pytest
from phasepoint.cli import main
from phasepoint.formats.markers import call_counts, write_markers
from phasepoint.formats.regions import Region, write_regions


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    """Export from regions.csv in a scratch folder; returns what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(words, status=0):
        capsys.readouterr()
        assert main(["export", *words.split(), "--regions", "regions.csv"]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def choose(tmp_path):
    """Write regions.csv for the given slices, and markers.txt."""

    def write(slices, markers=None, lengths=None, **columns):
        regions = []
        for number, chosen in enumerate(slices):
            first, last = chosen if isinstance(chosen, tuple) else (chosen, chosen)
            known = dict(columns)
            if markers:
                calls = call_counts(markers)
                known |= {"end_marker": markers[last], "end_count": calls[last]}
                if first:
                    known |= {"start_marker": markers[first - 1], "start_count": calls[first - 1]}
                write_markers(tmp_path / "markers.txt", markers)
            if lengths:
                known["first_instruction"] = sum(lengths[:first])
                known["instructions"] = sum(lengths[first : last + 1])
            regions.append(Region(number, first, last, 1 / len(slices), 3, **known))
        write_regions(tmp_path / "regions.csv", regions)

    return write


@pytest.fixture
def run_script(tmp_path):
    """Run an exported script with a stand-in for its tool; returns each call's arguments."""

    def run(script, tool, *arguments):
        stand_in = tmp_path / "bin" / tool
        stand_in.parent.mkdir(exist_ok=True)
        stand_in.write_text("#!/bin/sh\nprintf '%s\\t' \"$@\"\necho\n")
        stand_in.chmod(0o755)
        Path("script.sh").write_text(script)
        path = f"{stand_in.parent}:{os.environ['PATH']}"
        printed = subprocess.check_output(
            ["sh", "script.sh", *arguments], env={"PATH": path}, text=True
        )
        return [line.split("\t")[:-1] for line in printed.splitlines()]

    return run
