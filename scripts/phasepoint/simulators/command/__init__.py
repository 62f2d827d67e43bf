"""Any other simulator: a command that skips, warms up and measures, and writes a table."""

import re
from dataclasses import replace

from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.reuse import Counts, Slices
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.command.settings import CommandDesign
from phasepoint.simulators.design import Invocation, Job
from phasepoint.simulators.reuse import TYPICAL_CACHE, Warmup, measured_warmup, measured_warmups

_TABLE = "results.csv"


def _warmup(design: CommandDesign, job: Job) -> Warmup:
    if job.slice is None:
        return Warmup(0, 0)
    return measured_warmup(job.slices, job.slice, design.largest_cache, design.max_warmup)


class Command(Runnable[CommandDesign]):
    name = "command"
    settings = CommandDesign
    takes_threads = False

    def largest_cache(self, design: CommandDesign) -> int:
        return design.largest_cache

    def warmups(self, slices: Slices, design: CommandDesign | None) -> Counts:
        limits = (design.largest_cache, design.max_warmup) if design else (TYPICAL_CACHE, None)
        return measured_warmups(slices, *limits).instructions

    def command(self, design: CommandDesign, job: Job) -> Invocation:
        warmup = _warmup(design, job).instructions
        values = {
            "skip": job.before - warmup,
            "warmup": warmup,
            "instructions": job.instructions,
            "output": job.folder.absolute() / _TABLE,
            "workload": job.workload,
        }
        placeholder = re.compile(rf"\{{({'|'.join(values)})\}}")
        words = [placeholder.sub(lambda found: str(values[found[1]]), w) for w in design.words()]
        return Invocation(words, design.runs_program)

    def outcome(self, design: CommandDesign, job: Job) -> Outcome:
        from phasepoint.simulators.command.reader import read_results

        warmup, found = _warmup(design, job), read_results(job.folder / _TABLE, design.counts)
        return replace(found, warmup=warmup.instructions, cold_share=warmup.cold_share)
