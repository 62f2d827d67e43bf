"""Around each run: it starts from the same files, leaves them safe, and gets its origin."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from phasepoint.formats.origin import Origin, portable, read_origin
from phasepoint.formats.secrets import hide
from phasepoint.formats.workload import UNREAD_PIPE, Workload, digest_key
from phasepoint.record.custody import OUTPUTS, guarded, taking_turns
from phasepoint.record.digests import Digests
from phasepoint.record.journal import Event, Journal
from phasepoint.record.observe import Observation, caches, changeable, visible_files
from phasepoint.record.staleness import STDIN_WANTED, changed_files, concealed, revealed
from phasepoint.support.errors import InputError, warn


@dataclass
class Watched:
    journal: Journal
    follower: list[str]
    """The words that go before the program, if this run is followed."""
    origin: Origin | None = None
    """Set when the run has ended."""


def working_follower(program: Path, may_trace: bool) -> list[str]:
    """ptrace is invisible to a program; a notification can interrupt one of its system calls."""
    for words in [[str(program)]] * may_trace + [[str(program), "--notify"]]:
        with tempfile.TemporaryDirectory(prefix="phasepoint-") as folder:
            trial = Journal(Path(folder))
            trial.file.touch()
            command = [*words, f"--journal={folder}", "--", "/bin/true"]
            done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
            if done.returncode == 0 and (Event.READ, "/bin/true") in [
                e[::2] for e in trial.events()
            ]:
                return words
    warn(
        "This machine lets no process watch another's system calls, so only the files that the "
        "command names, and their libraries, are followed. List any others under `inputs`."
    )
    return []


class Provenance:
    def __init__(self, workload_file: Path, workload: Workload) -> None:
        self.results, self.workload = workload_file.parent, workload
        self.key = digest_key(workload_file)

    @contextmanager
    def first_run(self, follower: Sequence[str], ours: Sequence[Path]) -> Iterator[Watched]:
        """Finds the origin. `ours` are folders that belong to the run, not to the program."""
        survey = read_origin(self.results / "survey.json")
        survey = survey and revealed(survey, self.workload, self.key)
        expected = survey.outputs if survey and survey.needs_undo else []
        # Until a run has shown otherwise, any file that the command names may change.
        at_risk = (
            [Path(name).absolute() for name in expected] if survey else changeable(self.workload)
        )
        with (
            taking_turns(at_risk),
            guarded(self.results) as journal,
            Digests(self.results) as digests,
        ):
            named = self.workload.named_files()
            before = {path: digests[path] for path in named}
            ours = [*ours, journal.folder]
            if follower:
                left = [*caches(), *(f"{folder.resolve()}/" for folder in ours)]
                follower = [*follower, f"--journal={journal.folder}"]
                follower += [f"--leave={folder}" for folder in left]
                follower += ["--stop-at-stdin"] * (self.workload.stdin == UNREAD_PIPE)
            else:
                self._assume(journal)
            watched = Watched(journal, list(follower))
            try:
                yield watched
            finally:
                self._check_follower(journal)
            seen = Observation(self.workload, journal, ours)
            if seen.needs_undo:
                self._undo(journal, quietly=bool(expected))
            origin = replace(seen.origin(self.key, digests, before), followed=bool(follower))
            watched.origin = concealed(origin, self.workload, self.key)

    @contextmanager
    def later_run(self, stored: Origin, cut_short: bool) -> Iterator[Watched]:
        """Must read what the run that found the origin `stored` read."""
        origin = revealed(stored, self.workload, self.key)
        undone = origin.outputs if origin.needs_undo or cut_short else []
        paths = [Path(name).absolute() for name in undone + origin.temporary * cut_short]
        with taking_turns(paths), Digests(self.results) as digests:
            self._require_unchanged(origin, digests)
            with guarded(self.results) as journal:
                for path in paths:
                    journal.save(path)
                yield Watched(journal, [], replace(stored, adopted=False))
                journal.undo(self.results / OUTPUTS)
            self._require_unchanged(origin, digests)

    def _assume(self, journal: Journal) -> None:
        for path in visible_files(self.workload):
            journal.note(Event.READ, path.resolve(), str(path))
        for path in changeable(self.workload):
            journal.save(path)
        if self.workload.stdin:
            journal.note(Event.STANDARD_INPUT, Path(), "")
        self._check_follower(journal)

    def _check_follower(self, journal: Journal) -> None:
        for event, _, detail in journal.events():
            if event == Event.STANDARD_INPUT and self.workload.stdin == UNREAD_PIPE:
                raise InputError(STDIN_WANTED)
            if event == Event.FAILED:
                raise InputError(
                    "The program was stopped before it changed a file, of which no copy could be "
                    f"kept in {self.results}: {detail}. Free some space, or set `scratch: true`."
                )

    def _undo(self, journal: Journal, quietly: bool) -> None:
        cause = min(journal.changes(), key=lambda c: (c.repeatable, not c.original))
        journal.undo(self.results / OUTPUTS)
        if not quietly:
            name = hide(portable(cause.path), self.workload.secrets())
            print(
                f"The program's next run would differ because of {name}, so your files are put "
                f"back after each run. What it writes is kept in {self.results / OUTPUTS}{os.sep}.",
                file=sys.stderr,
            )

    def _require_unchanged(self, origin: Origin, digests: Digests) -> None:
        if change := next(changed_files(origin, digests), None):
            raise InputError(
                f"{change} since the profile was made, so this run would measure other work. "
                "Run the same command again, and leave the program's files alone meanwhile."
            )
