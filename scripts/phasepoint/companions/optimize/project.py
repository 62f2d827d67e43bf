"""The project around a file: how its build compiles it, and what its other files may call."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from phasepoint.support.errors import InputError

DATABASE = "compile_commands.json"
DIFF = "rewrite.diff"
MOST_FILES = 20_000
_CODE = re.compile(r"\.(cu|cuh|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|inc)$", re.IGNORECASE)
_PATH_FLAGS = {
    **dict.fromkeys(("-I", "--include-path"), "-I"),
    **dict.fromkeys(("-isystem", "--system-include"), "-isystem"),
    **dict.fromkeys(("-include", "--pre-include"), "-include"),
}
_FLAGS = _PATH_FLAGS | {
    **dict.fromkeys(("-D", "--define-macro"), "-D"),
    **dict.fromkeys(("-U", "--undefine-macro"), "-U"),
    **dict.fromkeys(("-std", "--std"), "-std"),
    **dict.fromkeys(("-optf", "--options-file"), "@"),
    **dict.fromkeys(
        ("-arch", "--gpu-architecture", "-gencode", "--generate-code", "--cuda-gpu-arch"), "-arch"
    ),
}


def reading_flags(command: Sequence[str], folder: Path = Path()) -> Iterator[str]:
    """What a compiler's command, run in `folder`, says about how to read the file."""
    words = iter(command)
    for word in words:
        name, equals, value = word.partition("=")
        if name in _FLAGS:
            flag, value = _FLAGS[name], value if equals else next(words, "")
        elif match := re.match(r"(-I|-D|-U|-isystem|@)(.+)", word):
            flag, value = match.groups()
        else:
            continue
        if flag == "@":
            words_in_file = shlex.split((folder / value).read_text("utf-8-sig"))
            yield from reading_flags(words_in_file, folder)
        elif flag == "-arch" and (number := re.search(r"(?:sm|compute)_(\d+)", value)):
            yield f"--cuda-gpu-arch=sm_{number[1]}"
        elif flag == "-std" and "++2" in value:
            yield f"-std={value}"
        elif flag == "-I":
            yield from (f"-I{folder / part}" for part in value.split(","))
        elif flag in _PATH_FLAGS:
            yield from (flag, str(folder / value) if (folder / value).exists() else value)
        elif flag in ("-D", "-U"):
            yield flag + value


@dataclass(frozen=True)
class Database:
    """A compile_commands.json, as far as one of its files needs it."""

    path: Path
    flags: list[str]
    files: list[Path]


def _read_database(path: Path, source: Path) -> Database | None:
    try:
        entries = json.loads(path.read_bytes())
        folders = [path.parent / entry["directory"] for entry in entries]
        files = [(f / entry["file"]).resolve() for f, entry in zip(folders, entries, strict=True)]
        if source.resolve() not in files:
            return None
        entry = entries[place := files.index(source.resolve())]
        if not (words := entry.get("arguments") or shlex.split(entry["command"] or "")):
            raise ValueError(f"the command for {source} is empty")
        return Database(path, list(reading_flags(words, folders[place].resolve())), files)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: is not a list of commands, each with its directory and file ({error}). "
            "Have the build write it again."
        ) from error


def find_database(source: Path, named: Path | None) -> Database | None:
    """Unless one is named, the nearest that lists the file: above it, or in a build/ there."""
    if named:
        if found := _read_database(named / DATABASE if named.is_dir() else named, source):
            return found
        raise InputError(f"{named}: has no command for {source}. Name the file that is compiled.")
    folders = [*source.resolve().parents, Path.cwd()]
    paths = (folder / below / DATABASE for folder in folders for below in ("", "build"))
    return next(filter(None, (_read_database(p, source) for p in paths if p.is_file())), None)


def _files_below(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if DIFF in names and Path(folder) != top:  # an earlier --output
            folders.clear()
        else:
            yield from (Path(folder, name) for name in names)


class Neighbours:
    """The project's files that are not compiled with this one."""

    def __init__(self, parsed: Sequence[Path], listed: Iterable[Path]) -> None:
        self.parsed = [path.resolve() for path in parsed]
        self.listed = list(listed)
        self._texts = cache(self._read)

    def _read(self, home: Path) -> dict[Path, str] | None:
        main = self.parsed[0]
        near = list(main.parent.iterdir())
        if home != main:
            top = Path(os.path.commonpath([main, home]))
            near = list(islice(_files_below(top), MOST_FILES + 1))
        if len(near) > MOST_FILES:
            return None
        code = {path.resolve() for path in (*near, *self.listed) if _CODE.search(path.name)}
        others = sorted(code - set(self.parsed))
        return {path: path.read_text("latin-1") for path in others if path.is_file()}

    def using(self, name: str, home: Path, has_main: bool) -> str | None:
        """Which of them may use something that the file `home` defines."""
        if (texts := self._texts(home.resolve())) is None:
            return f"one of over {MOST_FILES:,} other files"
        word = rf"\b{re.escape(name)}\b"
        own = f"(?:{word}|main)" if has_main else word
        includes_home = rf'#\s*include\s*["<](.*/)?{re.escape(home.name)}'
        for path, text in texts.items():
            if name in text and re.search(word, text):
                # It is another program, or has a function of that name itself.
                apart = re.search(rf"\w[\s*&]+{own}\s*\([^;{{}}]*\)\s*{{", text)
                if not apart or re.search(includes_home, text):
                    return os.path.relpath(path)
        return None
