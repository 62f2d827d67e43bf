"""What `optimize` did, as report.json and as text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from phasepoint.companions.optimize.hardware import Hardware
from phasepoint.companions.optimize.planning import Plan
from phasepoint.companions.optimize.tuning import Outcome
from phasepoint.companions.optimize.whole_run import Gain

FORMAT_VERSION = 1
_SHOWN = ("kernel", "kind", "setting", "file", "loops")


@dataclass
class Account:
    path: Path
    hardware: Hardware
    plan: Plan
    outcome: Outcome
    judged_by: str | None = None
    """`kernel` or `process` time; None if nothing was run."""
    sanitized: bool = False
    gpus: list[str] = field(default_factory=list)
    shares: Mapping[str, float] = field(default_factory=dict)
    whole_run: Mapping[str, Gain] = field(default_factory=dict)
    limitations: list[str] = field(default_factory=list)
    """Of the comparison of outputs."""
    database: Path | None = None
    trying_command: str = ""

    def document(self) -> dict[str, Any]:
        overall = self.outcome.overall
        return {
            "source": str(self.path),
            "compile_commands": self.database and str(self.database),
            "hardware": asdict(self.hardware),
            "gpus": self.gpus,
            "judged_by": self.judged_by,
            "sanitized": self.sanitized,
            "limitations": self.limitations,
            "speedup": overall and overall.ratio,
            "shares": self.shares,
            "whole_run": {name: asdict(gain) for name, gain in self.whole_run.items()},
            "candidates": [
                {name: getattr(rewrite, name) for name in _SHOWN} | asdict(verdict)
                for rewrite, verdict in self.outcome.verdicts.items()
            ],
            "left_alone": [asdict(refusal) for refusal in self.plan.refusals],
        }

    def lines(self) -> Iterator[str]:
        hardware = self.hardware
        yield f"Sized for {hardware.cache_bytes / 1024:.4g} KiB of L1 ({hardware.origin})."
        if self.database:
            yield f"Read with the flags in {self.database}."
        for kernel, share in self.shares.items():
            yield f"{kernel}: {share:.1%} of the profile's GPU time" + "; skipped" * (not share)
        kinds: dict[tuple[str, int, str, str], dict[str, None]] = defaultdict(dict)
        for refusal in self.plan.refusals:
            kinds[refusal.file, refusal.line, refusal.kernel, refusal.reason][refusal.kind] = None
        for (file, line, kernel, reason), names in kinds.items():
            yield f"{file}:{line}: {kernel}: left alone by {', '.join(names)}: {reason}"
        for rewrite, verdict in self.outcome.verdicts.items():
            place = f"{rewrite.file}:{','.join(map(str, rewrite.loops))}: {rewrite.kernel}"
            status = verdict.status.replace("_", " ")
            yield f"{place}: {rewrite.kind} ({rewrite.setting}): {status}: {verdict.detail}"
        yield from self.limitations
        yield self._conclusion()
        for name, gain in self.whole_run.items():
            predicted = f"{gain.predicted:.3f}×" if gain.predicted else "nothing"
            measured = f"{gain.measured:.3f}×" if gain.measured else "nothing"
            noise = ", within the noise" * (gain.beyond_noise is False)
            yield f"Whole run ({name}): predicted {predicted}, measured {measured}{noise}."
        if self.whole_run and not self.whole_run["kernels"].predicted:
            yield "A prediction needs each kernel's own time: give --timer."

    def _conclusion(self) -> str:
        if not self.outcome.verdicts:
            return "No loop can be rewritten."
        if not self.judged_by:
            diff = "Name a --rewrite for its diff, untried."
            if self.outcome.kept:
                diff = "This diff may well be slower."
            return (
                f"Nothing was compiled, checked or timed. {diff} To try the candidates and keep "
                f"those that gain, with your own build and arguments:\n  {self.trying_command}"
            )
        hint = " That includes start-up; see --timer and --report-regex." * (
            self.judged_by == "process"
        )
        if not self.outcome.overall:
            return f"Gain in {self.judged_by} time: none.{hint}"
        noise = "" if self.outcome.overall.beyond_noise() else ", within the noise"
        return f"Gain in {self.judged_by} time: {self.outcome.overall.ratio:.3f}×{noise}.{hint}"
