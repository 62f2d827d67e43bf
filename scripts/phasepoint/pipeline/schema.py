"""`phasepoint schema`: the config's JSON schema, for an editor to check and complete it."""

import argparse
import json

from pydantic import Field

from phasepoint.companions.optimize.settings import Program
from phasepoint.companions.ports.settings import Ports
from phasepoint.formats.sections import Name
from phasepoint.pipeline.settings import Settings


class Config(Settings):
    ports: Ports = Ports.model_construct()  # type: ignore[assignment]
    optimize: dict[Name, Program] = Field(default={})


def register_parser(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(args: argparse.Namespace) -> None:
    print(json.dumps(Config.model_json_schema(), indent=2))
