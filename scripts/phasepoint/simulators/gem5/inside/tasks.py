"""Profile, take checkpoints or measure. Each writes `result.json` last, and only if all is well."""

from __future__ import annotations

import itertools
import json
import runpy
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import m5
from m5.objects import SimPoint

from . import bare, machine
from .simulation import OUTPUT, Simulation, cache_counts, require_statistics
from .state import State

_NEVER = 2**31 - 1


def _slice_ends(simulation: Simulation, markers: Sequence[Any], interval: int) -> Iterator[Any]:
    """Runs to each multiple of the interval, or else to the first marker an interval further."""
    done = 0
    for place in markers or itertools.count(interval, interval):
        # Threads may pass their markers in another order than they did outside gem5.
        if not simulation.has_reached(place):
            if not simulation.try_to_reach(place) or simulation.has_exited:
                break
            if not markers or simulation.instructions() >= done + interval:
                done = simulation.instructions()
                yield place
    simulation.reach(None)
    yield None


def profile(task: dict[str, Any], command: Sequence[str]) -> dict[str, Any]:
    board = bare.board(task["cores"], task["memory"], traced=True)
    simulation = Simulation(board, command, task["variables"], task["markers"])
    simulation.share_predictors()
    if not task["markers"]:
        simulation.atomic[0].vectors = SimPoint(interval=task["interval"])
    lines = bare.LineUse(board, trace := OUTPUT / "fills.txt")
    simulation.on_pause = lines.read
    simulation.instantiate()
    with (OUTPUT / "slices.jsonl").open("w") as rows:
        for number, end in enumerate(_slice_ends(simulation, task["markers"], task["interval"])):
            if number > task["most"]:
                sys.exit("The run has more slices than a study takes. Give a longer --interval.")
            threads = sum(core.totalInsts() > 0 for core in simulation.atomic)
            row = {**simulation.core_counts(), **lines.end_slice(number)}
            print(json.dumps({**row, "threads": threads, "end": end}), file=rows)
    trace.unlink()
    return {}


def capture(task: dict[str, Any], command: Sequence[str]) -> dict[str, Any]:
    """Leaves a folder for each place at which a checkpoint is possible."""
    state = State(task["written"])
    board = bare.board(task["cores"], task["memory"], traced=False)
    # gem5 counts an address only if some count of it is to be reached.
    counted = [[address, _NEVER] for address in task["addresses"]]
    simulation = Simulation(board, command, task["variables"], task["places"] + counted)
    simulation.instantiate()
    for number, place in enumerate(task["places"]):
        simulation.reach(place)
        # It holds the program's memory, and so its arguments and its variables.
        (folder := OUTPUT / str(number)).mkdir(mode=0o700)
        simulation.save(folder)
        if not state.save(folder):
            shutil.rmtree(folder)
    return {}


def _designed_board(task: dict[str, Any]) -> Any:
    if not (script := task["script"]):
        return machine.board(task["cores"], task["memory"], **task["machine"])
    sys.path.insert(0, str(Path(script).parent))
    sys.argv = [script, *task["arguments"]]
    if not (make := runpy.run_path(script).get("board")):
        sys.exit(f"{script} must define board(arguments, cores, memory).")
    board = make(task["arguments"], task["cores"], task["memory"])
    if board.get_processor().get_num_cores() != task["cores"]:
        sys.exit(f"{script} must give the board as many cores as it is told: {task['cores']}.")
    return board


def measure(task: dict[str, Any], command: Sequence[str]) -> dict[str, Any]:
    """Runs to `switch` on the atomic cores and to `begin` in detail, then counts to each end."""
    board = _designed_board(task)
    if checkpoint := task["checkpoint"] and Path(task["checkpoint"]):
        State(task["written"]).restore(checkpoint)
    places = [task["switch"], task["begin"], *task["ends"]]
    simulation = Simulation(board, command, task["variables"], places, checkpoint)
    simulation.share_predictors()
    simulation.instantiate()
    require_statistics(task["statistics"])
    started = time.process_time()
    simulation.reach(task["switch"])
    switched, before = time.process_time(), simulation.instructions()
    simulation.switch(task["begin"])
    simulation.reach(task["begin"])
    simulation.reset_counts()
    began, levels, rows = m5.curTick(), simulation.caches(), []
    for end in task["ends"]:
        simulation.reach(end)
        ticks = m5.curTick() - began
        rows.append({"ticks": ticks, **simulation.core_counts(), **cache_counts(levels)})
    m5.stats.dump()
    return {
        "counts": rows,
        "period": simulation.period(),
        "caches": {name: sum(int(c.size) for c in caches) for name, caches in levels.items()},
        "atomic_seconds": switched - started,
        "detailed_seconds": time.process_time() - switched,
        "detailed_instructions": simulation.instructions() - before,
    }


if __name__ == "__main__":
    given = json.loads(Path(sys.argv[1]).read_text())
    result = {"profile": profile, "capture": capture, "measure": measure}[given["do"]](
        given, sys.argv[2:]
    )
    (partial := OUTPUT / ".result.json").write_text(json.dumps(result))
    partial.replace(OUTPUT / "result.json")
