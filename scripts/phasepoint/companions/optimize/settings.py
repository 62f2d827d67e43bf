"""An entry of the config's `optimize`."""

from pydantic import Field

from phasepoint.formats.sections import Paths, Section, Text, Words


class Program(Section):
    source: Text
    inputs: Paths = Field(default=[], description="List the other files that it reads.")
    build: str = Field(pattern=r"\{source\}", description="It must name {source}.")
    run: str = Field(pattern=r"\{program\}", description="It must name {program}.")
    workload: str | None = Field(None, description="Name the workload whose profile to use.")
    options: Words = Field(default=[])
