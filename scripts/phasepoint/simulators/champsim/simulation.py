"""Running a ChampSim binary, and believing only a run that did all that was asked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path

from phasepoint.formats.kinds import Count, Rate
from phasepoint.formats.outcomes import INSTRUCTIONS, PRINTED, Outcome
from phasepoint.simulators.champsim import reader
from phasepoint.simulators.champsim.captured import CHECK, LENGTHS, REGION, trace_file
from phasepoint.simulators.champsim.records import compression
from phasepoint.simulators.champsim.settings import ChampSimDesign
from phasepoint.simulators.design import Invocation, Job
from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json
from phasepoint.support.text import open_text

Run = Callable[[Invocation], None]
_CYCLES = "cycles"
_MOST_RETIRED_AT_ONCE = 64
_FETCHED_IN_WARMUP = 512
"""About as many of a region's instructions. They wait for no register and no wrong prediction."""
_REMEDY = "Raise its warmup, or its largest_cache if it has a larger one, or the --interval."


def read_figures(path: Path) -> Outcome:
    with open_text(path) as file:
        found = reader.read(path, file)
    values = {str(name): float(value) for name, value in found.table.iloc[0].items()}
    counts, rates = {}, {}
    for name, value in values.items():
        match found.kinds[name]:
            case Count():
                counts[name] = value
            case Rate((per,)):
                rates[name] = (value * values[per] if isfinite(value) else 0, values[per])
    return Outcome(counts, _CYCLES, rates=rates, remedy=_REMEDY)


def _simulate(
    design: ChampSimDesign, job: Job, run: Run, name: str, words: Sequence[str]
) -> Outcome:
    figures = job.folder / f"{name}.json"
    run(Invocation([str(design.program()), *design.arguments, "--json", str(figures), *words]))
    printed = (job.folder / PRINTED).read_bytes()
    (job.folder / f"{name}.txt").write_bytes(printed)
    # Only the text tells of this.
    if reader.WRAPPED.encode() in printed:
        raise InputError(
            f"ChampSim reached the end of {words[-1]} and started it again. If that file is "
            "damaged, delete its folder."
        )
    if not figures.exists():
        raise InputError(f"it wrote nothing to --json. Its output is in {job.folder / name}.txt.")
    return read_figures(figures)


def simulate_whole(design: ChampSimDesign, job: Job, run: Run) -> Outcome:
    trace = job.capture or job.source.trace
    assert trace
    # ChampSim goes by the name's ending.
    link = job.folder / f"whole.{compression(trace) or 'raw'}"
    link.symlink_to(trace.absolute())
    # Without a length it stops at the trace's end.
    return _simulate(design, job, run, "whole", ["--warmup-instructions", "0", str(link)])


def simulate_region(design: ChampSimDesign, job: Job, run: Run) -> Outcome:
    assert job.capture
    lengths, outcomes = read_json(job.capture / LENGTHS, 1), {}
    wanted = lengths["instructions"]
    for name, warmup in lengths["warmups"].items():
        words = ["--warmup-instructions", str(warmup), "--simulation-instructions", str(wanted)]
        trace = str(trace_file(job.capture, name))
        outcomes[name] = _simulate(design, job, run, name, [*words, trace])
        measured = outcomes[name].counts[INSTRUCTIONS]
        if not wanted <= measured <= wanted + _MOST_RETIRED_AT_ONCE:
            raise InputError(f"it measured {measured:,.0f} instructions, not {wanted:,}.")
    warm, cold = outcomes[REGION], outcomes.get(CHECK, outcomes[REGION])
    doubts = {name: cold.counts[name] - value for name, value in warm.counts.items()}
    doubts |= {name: cold.rates[name][0] - above for name, (above, _) in warm.rates.items()}
    besides = sum(lengths["warmups"].values()) + wanted * (len(outcomes) - 1)
    return replace(warm, warmup=besides, doubts=doubts, cold_share=_FETCHED_IN_WARMUP / wanted)
