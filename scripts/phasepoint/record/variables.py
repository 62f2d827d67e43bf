"""Which environment variables reach a program, and their values in a form that may be stored."""

import hmac
import mmap
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from phasepoint.formats.secrets import is_secret_name, is_thread_count
from phasepoint.formats.workload import Workload

# These describe a login, a terminal or a job, and differ from one to the next. PATH counts through
# the programs that are found on it, and thread counts are the workload's own.
_SESSION = re.compile(
    r"_(?!JAVA_).*|PWD|OLDPWD|SHLVL|SHELL|PS\d|PROMPT(_COMMAND)?|BASH_.*|COLUMNS|LINES|TTY"
    r"|HIST(CONTROL|FILE|FILESIZE|IGNORE|SIZE|TIMEFORMAT)|TERM(CAP|INFO.*|_PROGRAM.*|_SESSION_ID)?"
    r"|COLOR(TERM|FGBG)|(LS_?|GREP_|GCC_|NO_|FORCE_|CLI|PY_|PYTHON_)COLOR(S|_FORCE)?|WINDOW(ID|PATH)?"
    r"|DISPLAY|WAYLAND_.*|XAUTHORITY|DBUS_.*|XDG_(SESSION|RUNTIME|SEAT|VTNR).*|SSH_.*|GPG_.*"
    r"|TMUX.*|STY|VSCODE_.*|KRB5CCNAME|MAIL|USER|LOGNAME|HOST(NAME)?|EDITOR|PAGER|LESS(OPEN|CLOSE)?|CI"
    r"|TMP|TE?MPDIR|(MAN|INFO)?PATH|VIRTUAL_ENV.*|CONDA_.*|MAMBA_.*|LMOD_.*|LOADEDMODULES"
    r"|MODULE(PATH.*|SHOME|S_.*|_VERSION.*)|MAKE(FLAGS|LEVEL|OVERRIDES|_TERM.*)|MFLAGS"
    r"|SLURMD?_.*|PBS_.*|LSB_.*|SNAKEMAKE.*|PHASEPOINT_.*|PYTEST_.*|.*_PROXY|.*_proxy"
    r"|(OMP|GOTO|MKL|NUMEXPR|OPENBLAS)_NUM_THREADS|VECLIB_MAXIMUM_THREADS"
)
_RUNTIME = re.compile(
    r"(G?OMP|KMP|MKL|OPENBLAS|BLIS|LD|MALLOC|GLIBC|CUDA|CUBLAS|CUDNN|NCCL|OMPI|MPICH|I_MPI|UCX"
    r"|OCL|POCL|SYCL|ONEAPI|ZE|XLA|JAX|LC)_.*|LANG"
)
_LARGEST_SCRIPT = 16 << 20
_ARCHIVES = (".jar", ".pyz", ".egg")
# A shorter name turns up by chance in a large library.
_SHORTEST_UNDELIMITED = 4


def portable_text(text: str) -> str:
    return text.replace(f"{Path.cwd()}{os.sep}", f".{os.sep}")


def sealed(text: str, key: str) -> str:
    return "#" + hmac.new(key.encode(), os.fsencode(text), "sha256").hexdigest()[:24]


def encode_inherited(environment: Mapping[str, str], key: str) -> dict[str, str]:
    """A run-time library's settings stay legible. Any other value could be a secret."""
    return {
        name: portable_text(value)
        if _RUNTIME.fullmatch(name) and not is_secret_name(name)
        else sealed(portable_text(value), key)
        for name, value in sorted(environment.items())
        # TEMP is a folder to some, and a temperature to others.
        if not _SESSION.fullmatch(name) and not (name == "TEMP" and value.startswith(os.sep))
    }


def encode_variables(workload: Workload, key: str) -> dict[str, str]:
    return workload.inherited | {
        name: value if is_thread_count(name, value) else sealed(portable_text(value), key)
        for name, value in workload.environment.items()
    }


def _holds(path: Path, name: bytes, word: re.Pattern[bytes]) -> bool:
    if path.suffix in _ARCHIVES:
        with ZipFile(path) as archive:
            members = (m for m in archive.infolist() if m.file_size <= _LARGEST_SCRIPT)
            return any(name in archive.read(member) for member in members)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
        if text[:4] != b"\x7fELF":
            return len(text) <= _LARGEST_SCRIPT and bool(word.search(text))
        # Fortran, Go and Rust put nothing between their strings, and linkers share their ends.
        undelimited = len(name) >= _SHORTEST_UNDELIMITED or not path.is_absolute()
        return (undelimited and text.find(name) >= 0) or bool(word.search(text))


def mentions(paths: Iterable[Path], name: bytes, prefix: bytes = b"") -> bool:
    """Whether a program, library or script holds `name`, or a string that ends after `prefix`."""
    start, rest = re.escape(prefix or name), re.escape(name.removeprefix(prefix))
    end = rb"(?:%s|(?=[\0\"'{$%%]))" % rest if prefix else b""
    word = re.compile(rb"%s(?<!\w%s)%s(?!\w)" % (start, start, end))
    for path in paths:
        with suppress(OSError, ValueError, BadZipFile):
            if _holds(path, name, word):
                return True
    return False


def reaches_program(name: str, words: Iterable[str], files: Iterable[Path]) -> bool:
    """A program can ask for a variable only by a name, or a prefix such as APP_, that it holds."""
    if _RUNTIME.fullmatch(name) or any(re.search(rf"\b{re.escape(name)}\b", w) for w in words):
        return True
    prefix, bar, _ = os.fsencode(name).partition(b"_")
    return mentions(files, os.fsencode(name), prefix + bar if prefix and bar else b"")
