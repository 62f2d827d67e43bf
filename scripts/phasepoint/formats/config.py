"""A config file. Every value is read as the text that was typed; the settings give it its type."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from phasepoint.support.errors import InputError

MAX_DEPTH = 32
MAX_VALUES = 200_000
_CHARACTERS_IN_A_VALUE = 100


class _AsTyped(yaml.SafeLoader):
    """YAML 1.1 would make 1.1 of `1.10`, 8 of `010`, 90 of `1:30` and False of `no`."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012


# `<<` merges mappings where it is a key. Elsewhere it is a word.
_AsTyped.add_constructor("tag:yaml.org,2002:merge", lambda _, node: node.value)


def _check_size(events: Iterable[yaml.Event], path: Path) -> None:
    """Measure the document as it would be with its aliases expanded, without expanding them."""
    anchored: dict[str | None, tuple[int, int]] = {}
    unclosed: list[tuple[str | None, int]] = []
    deepest, values = [0], 0
    for event in events:
        depth = len(unclosed)
        if isinstance(event, yaml.CollectionStartEvent):
            # An alias inside its own anchor has no end.
            anchored[event.anchor] = (MAX_VALUES, 0)
            unclosed.append((event.anchor, values))
            values, depth = values + 1, depth + 1
            deepest.append(depth)
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), inside = unclosed.pop(), deepest.pop()
            anchored[anchor] = (values - before, inside - depth + 1)
            depth = inside
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1 + len(event.value) // _CHARACTERS_IN_A_VALUE, 0)
            values += anchored[event.anchor][0]
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (0, 0))
            values, depth = values + size, depth + height
        deepest[-1] = max(deepest[-1], depth)
        if depth > MAX_DEPTH:
            raise InputError(f"{path}: is nested more than {MAX_DEPTH} deep, as no setting is.")
        if values > MAX_VALUES:
            raise InputError(
                f"{path}: holds more than {MAX_VALUES:,} values, with its aliases expanded."
            )


def read_config(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        _check_size(yaml.parse(text, _AsTyped), path)
        config = yaml.load(text, _AsTyped)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: is not valid YAML. {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path}: must hold settings, as `key: value` lines.")
    return config
