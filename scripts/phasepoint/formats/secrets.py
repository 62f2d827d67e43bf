"""Which parts of a command may be secret, and text without them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

HIDDEN = "***"
_NAME = (
    r"[\w.-]*?(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd?|auth)|secret|token|credentials?"
    r"|passcode|secret[_.-]?key[_.-]?base|(?<![a-z])bearer"
    r"|(?:api|access|secret|private|licen[cs]e|encryption|auth)[_.-]?key|authorization)"
)
_VALUE = r"""(?:"([^"]+)"|'([^']+)'|([^\s"'&;]+))"""
_FLAG = re.compile(rf"--?{_NAME}", re.IGNORECASE)
_WHOLE_WORD = re.compile(rf"{_NAME}=(.+)", re.IGNORECASE | re.DOTALL)
# In a script of `sh -c`, a URL, a header or JSON.
_INSIDE = re.compile(
    rf"""(?<![\w.-])(?:-{_NAME} +|{_NAME}["']?[=:] *(?:bearer +|basic +)?){_VALUE}"""
    r"|://[^\s/:@]*:([^\s/@]+)@",
    re.IGNORECASE,
)
# A shorter value, such as the 1 of SEED=1, would blot out unrelated text.
_SHORTEST_NAMED, _SHORTEST_OTHER = 4, 8
# Nor does a short value that is neither a plain word nor a number turn up by chance.
_LIKE_A_CODE = re.compile(r"(?=.*[A-Za-z])(?![A-Za-z]+$).{5,}")


def is_thread_count(name: str, value: str) -> bool:
    return name.endswith("_THREADS") and value.isdecimal()


def is_secret_name(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name, re.IGNORECASE))


def _secret_spans(before: str, word: str) -> list[tuple[int, int]]:
    if _FLAG.fullmatch(before) and word and not word.startswith("--"):
        return [(0, len(word))]
    whole = _WHOLE_WORD.fullmatch(word)
    return [
        found.span(found.lastindex or 0) for found in ([whole] if whole else _INSIDE.finditer(word))
    ]


def find_secrets(words: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """Those long enough to be known again in other text, the longest first."""
    named = {w[a:b] for before, w in pairwise(["", *words]) for a, b in _secret_spans(before, w)}
    named |= {value for name, value in environment.items() if is_secret_name(name)}
    found = {value for value in named if len(value) >= _SHORTEST_NAMED}
    found |= {value for value in environment.values() if len(value) >= _SHORTEST_OTHER}
    found |= {value for value in environment.values() if _LIKE_A_CODE.fullmatch(value)}
    return sorted(found, key=lambda value: (-len(value), value))


def hide(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def hide_words(words: Sequence[str], secrets: Sequence[str]) -> list[str]:
    shown = []
    for before, word in pairwise(["", *words]):
        for start, end in reversed(_secret_spans(before, word)):
            word = word[:start] + HIDDEN + word[end:]
        shown.append(hide(word, secrets))
    return shown
