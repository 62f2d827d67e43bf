"""Where records come from: the user's trace, or a pipe from each process under Valgrind."""

import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event
from typing import TypeVar

import numpy as np

from phasepoint.formats.reuse import Slices, require_same_run
from phasepoint.simulators.champsim.records import Records, blocks_in, read_trace
from phasepoint.simulators.design import Invocation, Source
from phasepoint.support.errors import InputError

T = TypeVar("T")
Reader = Callable[[Iterator[Records]], T]
_MOST_PROCESSES = 256
_LOOK_EVERY_S = 0.02


def _read(pipe: Path, reader: Reader[T]) -> tuple[int, T]:
    count = 0

    def counted() -> Iterator[Records]:
        nonlocal count
        with pipe.open("rb") as file:
            try:
                for block in blocks_in(file):
                    count += len(block)
                    yield block
            except EOFError:
                return  # a helper of the program was killed as it wrote

    blocks = counted()
    try:
        result = reader(blocks)
    finally:
        # The program would stop if nobody read on.
        for _ in blocks:
            pass
    return count, result


def _read_busiest(
    run: Callable[[Invocation], Path], interval: int, reader: Reader[T]
) -> tuple[int, T]:
    """Give each process to `reader`. Returns the length and the result of the one that ran most."""
    readings: dict[Path, Future[tuple[int, T]]] = {}
    ended = Event()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(_MOST_PROCESSES) as threads:

        def watch() -> None:
            while not ended.wait(_LOOK_EVERY_S):
                for pipe in set(Path(folder).iterdir()) - readings.keys():
                    readings[pipe] = threads.submit(_read, pipe, reader)

        watching = threads.submit(watch)
        try:
            run(Invocation(runs_program=True, options={"interval": str(interval), "pipes": folder}))
        finally:
            ended.set()
            watching.result()
            for pipe, reading in readings.items():
                _release(pipe, reading)
    if not readings:
        raise InputError("The program ran outside Valgrind. Name the program itself.")
    return max((reading.result() for reading in readings.values()), key=lambda found: found[0])


def _release(pipe: Path, reading: Future[T]) -> None:
    """A process that was killed before it opened its pipe leaves the reader waiting for it."""
    while not reading.done():
        os.close(os.open(pipe, os.O_RDWR))
        wait([reading], _LOOK_EVERY_S)


def read_source(
    source: Source,
    run: Callable[[Invocation], Path],
    reader: Reader[T],
    profiled: Slices | None = None,
) -> tuple[int | None, T]:
    """The instructions that the program ran, if it did; and what `reader` made of them."""
    if source.trace:
        return None, reader(read_trace(source.trace))
    length, result = _read_busiest(run, source.interval, reader)
    if profiled:
        require_same_run(np.array([length]), profiled)
    return length, result
