"""The stretch of slices that selection and scoring cover, such as a program's main loop."""

from dataclasses import asdict, dataclass
from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Window:
    """Both ends are inclusive, and numbered as in the whole run."""

    first_slice: int
    last_slice: int

    @property
    def rows(self) -> slice:
        return slice(self.first_slice, self.last_slice + 1)

    def __len__(self) -> int:
        return self.last_slice - self.first_slice + 1


def write_window(path: Path, window: Window) -> None:
    write_json(path, FORMAT_VERSION, asdict(window))


def read_window(path: Path) -> Window:
    fields = read_json(path, FORMAT_VERSION)
    first, last = fields.get("first_slice"), fields.get("last_slice")
    if not isinstance(first, int) or not isinstance(last, int):
        raise InputError(f"{path}: needs first_slice and last_slice, as whole numbers.")
    return Window(first, last)
