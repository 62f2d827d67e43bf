"""A simulator from outside the package. Its trace has a launch on each line: kernel and length."""

import numpy as np
from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.reuse import CLASSES, Slices
from phasepoint.formats.streams import Stream
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.design import Design, Invocation
from scipy.sparse import csr_array


class ToyDesign(Design):
    cpi: int


class Toy(Runnable):
    name = "toy"
    settings = ToyDesign
    takes_traces = True

    def profile_kind(self, designs, trace):
        return "launches"

    def profile(self, designs, source, run):
        kernels, lengths = np.loadtxt(source.trace, dtype=int).T
        counts = csr_array((lengths, (np.arange(len(lengths)), kernels)))
        unused = np.zeros((len(lengths), CLASSES), int)
        slices = Slices(0, 1, lengths, unused[:, 0], unused, unused, "launches")
        return [Stream("gpu", counts)], slices

    def command(self, design, job):
        lines = "1,$" if job.slice is None else job.slice + 1
        return Invocation(["sed", "-n", f"{lines}w {job.folder}/ran", str(job.source.trace)])

    def outcome(self, design, job):
        length = int(np.loadtxt(job.folder / "ran", ndmin=2)[:, 1].sum())
        return Outcome({"instructions": length, "cycles": design.cpi * length}, "cycles")
