"""The files that a user's simulator reads, which its command need not name.

A script starts a binary, that loads libraries, and a config includes others.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from phasepoint.backends.files import Files
from phasepoint.formats.origin import portable
from phasepoint.formats.workload import read_private_workload
from phasepoint.record.digests import Digests
from phasepoint.record.journal import Journal
from phasepoint.record.observe import Observation
from phasepoint.record.provenance import working_follower
from phasepoint.simulators.design import Job
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import PACKAGE


@contextmanager
def following(job: Job, workload_file: Path, files: dict[str, str]) -> Iterator[list[str]]:
    """Yields the words to put before the simulator. Afterwards `files` has their digests."""
    # Simulators that are built on Pin use ptrace themselves.
    follower = working_follower(Files(job.backends[Files.name].absolute()).program, may_trace=False)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=job.folder.parent) as folder:
        journal = Journal(Path(folder).absolute())
        for path in (journal.file, journal.folder / "began"):
            path.touch()
        yield [*follower, f"--journal={journal.folder}", "--leave=/", "--"] if follower else []
        shared = [job.source.folder, *([job.capture.parent] if job.capture else [])]
        ours = [PACKAGE, *(path.absolute() for path in (job.folder.parent, *shared))]
        read = Observation(read_private_workload(workload_file), journal, ours).files_only_read()
        with Digests(workload_file.parent) as digests:
            for path in sorted(read):
                if journal.is_newer(path):
                    raise InputError(f"{portable(path)} changed while it ran. Run it again.")
                files[portable(path)] = digests[path]
