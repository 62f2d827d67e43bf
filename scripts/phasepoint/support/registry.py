"""Classes by name: those in a package's folders, and those that other packages add."""

import pkgutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module
from importlib.metadata import entry_points
from typing import TypeVar

from phasepoint.support.errors import InputError

Kind = TypeVar("Kind")


class Registry(Mapping[str, type[Kind]]):
    """Filled at first use, since the classes' own modules import the one that holds this."""

    def __init__(self, kind: type, package: str, *groups: str, key: str = "name") -> None:
        self._kind, self._package, self._groups, self._key = kind, package, groups, key

    def _found(self) -> Iterator[type[Kind]]:
        for folder in pkgutil.iter_modules(import_module(self._package).__path__):
            if folder.ispkg:
                for value in vars(import_module(f"{self._package}.{folder.name}")).values():
                    if self._is_kind(value) and hasattr(value, self._key):
                        yield value
        for entry in (entry for group in self._groups for entry in entry_points(group=group)):
            if not self._is_kind(value := entry.load()):
                raise InputError(f"The plug-in {entry.value} is not a {self._kind.__name__}.")
            yield value

    def _is_kind(self, value: object) -> bool:
        return isinstance(value, type) and issubclass(value, self._kind)

    @cached_property
    def _classes(self) -> dict[str, type[Kind]]:
        classes: dict[str, type[Kind]] = {}
        for found in self._found():
            name = getattr(found, self._key)
            if classes.setdefault(name, found) is not found:
                raise InputError(
                    f"{classes[name].__module__} and {found.__module__} both define {name}. "
                    "Rename or uninstall the plug-in."
                )
        return dict(sorted(classes.items()))

    def __getitem__(self, name: str) -> type[Kind]:
        return self._classes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)
