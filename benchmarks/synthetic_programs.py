"""Made-up programs, each hard for selection in its own way, with five timing runs apiece."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from phasepoint.formats.streams import Stream
from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
RUNS = 5
BLOCKS = 12


@dataclass(frozen=True)
class Program:
    streams: list[Stream]
    markers: list[str] | None
    metric: str
    runs: Floats
    """A row for each timing run and a column for each slice."""
    pilots: int = 1
    """How many of the runs, from the first, selection may see."""


def _stream(name: str, random: Generator, kernels: Integers, lengths: Floats) -> Stream:
    """Each kernel has blocks of its own, and a fixed prologue that matters in short launches."""
    shares = random.dirichlet(np.ones(BLOCKS), kernels.max() + 1)[kernels]
    counts = np.ceil(shares * lengths[:, None] * random.lognormal(0, 0.01, shares.shape))
    counts[:, 0] += 500
    blocks = kernels[:, None] * BLOCKS + np.arange(BLOCKS)
    starts = np.arange(len(kernels) + 1) * BLOCKS
    return Stream(name, csr_array((counts.ravel(), blocks.ravel(), starts)))


def _runs(random: Generator, times: Floats, noise: float | Floats) -> Floats:
    return np.ceil(times * random.lognormal(0, noise, (RUNS, len(times))))


def _kernel_times(random: Generator, kernels: Integers, lengths: Floats) -> Floats:
    """A launch overhead, plus a cost per instruction that differs by kernel and grows with size."""
    rates = random.lognormal(-5, 0.8, kernels.max() + 1)[kernels]
    return np.asarray(2000 + rates * lengths * (lengths / 1e6) ** 0.1)


def _gpu_program(random: Generator, kernels: Integers, lengths: Floats, times: Floats) -> Program:
    stream = _stream("gpu", random, kernels, lengths)
    return Program([stream], [f"k{k}" for k in kernels], "gpu_ns", _runs(random, times, 0.02))


def multigrid(random: Generator) -> Program:
    """Six kernels, each launched at seven sizes that span five orders of magnitude."""
    kernels = np.tile(np.arange(6), 7 * 200)
    levels = np.tile(np.repeat(np.arange(7), 6), 200)
    lengths = random.lognormal(17, 0.7, 6)[kernels] / 8.0**levels
    return _gpu_program(random, kernels, lengths, _kernel_times(random, kernels, lengths))


def training(random: Generator) -> Program:
    """A step of 400 launches of 150 kernels: more kinds of work than there are regions."""
    step = random.integers(150, size=400)
    kernels = np.tile(step, 30)
    lengths = np.tile(random.lognormal(13, 1.5, 150)[step] * random.choice([1, 2, 4], 400), 30)
    return _gpu_program(random, kernels, lengths, _kernel_times(random, kernels, lengths))


def hidden_state(random: Generator) -> Program:
    """Equal vectors, but times that depend on the data, alike in every run."""
    kernels = np.tile(np.arange(4), 1500)
    lengths = random.lognormal(15, 0.5, 4)[kernels]
    misses = random.lognormal(0, 0.2, len(kernels)) * random.choice([1, 1, 1, 3], len(kernels))
    return _gpu_program(random, kernels, lengths, _kernel_times(random, kernels, lengths) * misses)


def refinement(random: Generator) -> Program:
    """Work grows tenfold over the run, and slows as it outgrows the cache."""
    kernels = np.tile(np.arange(8), 800)
    progress = np.linspace(0, 1, len(kernels))
    lengths = random.lognormal(14, 1, 8)[kernels] * 10**progress
    slowdown = 1 + 1 / (1 + np.exp(-20 * (progress - 0.6)))
    times = _kernel_times(random, kernels, lengths) * slowdown
    return _gpu_program(random, kernels, lengths, times)


def asynchronous(random: Generator) -> Program:
    """Wall time: launches are cheap and noisy, one slice a step waits, and a rare one is huge."""
    kernels = np.tile(np.arange(8), 1000)
    host = kernels.copy()
    host[:: 8 * 100] = 8
    host_lengths = np.array([4e6, 2e3, 3e3, 2e3, 9e3, 2e3, 3e3, 4e3, 1.5e8])[host]
    lengths = random.lognormal(15, 1.5, 8)[kernels]
    times = 7e3 + 0.08 * host_lengths + 2e5 * (kernels == 4)
    streams = [_stream("cpu", random, host, host_lengths), _stream("gpu", random, kernels, lengths)]
    runs = _runs(random, times, np.where(times < 5e4, 0.3, 0.07))
    return Program(streams, [f"k{k}" for k in kernels], "wall_ns", runs)


def interrupted(random: Generator) -> Program:
    """OpenMP regions on a shared machine, where another job now and then takes the core."""
    kernels = np.tile(np.arange(10), 600)
    lengths = random.lognormal(13, 1.2, 10)[kernels]
    times = 1e4 + random.lognormal(-2, 0.4, 10)[kernels] * lengths
    stalls = random.poisson(times / 2e7, (RUNS, len(times))) * 5e5
    stream = _stream("cpu", random, kernels, lengths)
    markers = [f"app+{k:#x}" for k in kernels]
    return Program([stream], markers, "wall_ns", _runs(random, times, 0.08) + stalls)


def fixed_intervals(random: Generator) -> Program:
    """SimPoint's own ground: equal slices, no markers, and phases that blend into each other."""
    slices, phases = 5000, 15
    stays = np.repeat(random.integers(phases, size=slices // 50), 50)
    mix = np.array([np.convolve(stays == p, np.ones(20) / 20, "same") for p in range(phases)]).T
    mix /= mix.sum(axis=1, keepdims=True)
    counts = np.rint(1e7 * mix @ random.dirichlet(np.full(200, 0.05), phases))
    times = 1e7 * (mix @ random.lognormal(-1, 0.6, phases)) * random.lognormal(0, 0.05, slices)
    stream = Stream("cpu", csr_array(counts))
    return Program([stream], ["INTERVAL"] * slices, "wall_ns", _runs(random, times, 0.02))


PROGRAMS: dict[str, Callable[[Generator], Program]] = {
    make.__name__.replace("_", "-"): make
    for make in (
        multigrid,
        training,
        hidden_state,
        refinement,
        asynchronous,
        interrupted,
        fixed_intervals,
    )
}
