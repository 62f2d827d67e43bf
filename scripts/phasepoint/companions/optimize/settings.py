"""An entry of the config's `optimize`."""

from pydantic import Field

from phasepoint.companions.checks.execution import split_command
from phasepoint.companions.checks.includes import with_headers
from phasepoint.formats.sections import Paths, Section, Text, Words


class Program(Section):
    source: Text
    inputs: Paths = Field(default=[], description="List the other files that it reads.")
    build: str = Field(pattern=r"\{source\}", description="It must name {source}.")
    run: str = Field(pattern=r"\{program\}", description="It must name {program}.")
    workload: str | None = Field(None, description="Name the workload whose profile to use.")
    options: Words = Field(default=[])

    def files(self) -> list[str]:
        """With the headers that the source includes, as kernels may be there."""
        return [*with_headers([self.source], split_command(self.build)), *self.inputs]
