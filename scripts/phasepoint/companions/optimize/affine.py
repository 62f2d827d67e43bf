"""Index expressions as sums of products, so that a stride may be a run-time value."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np


class Role(Enum):
    THREAD = auto()
    UNIFORM = auto()
    """The same in a whole block for the whole kernel: blockIdx, blockDim, a parameter."""
    ITERATION = auto()
    """How many passes a loop has completed."""
    UNKNOWN = auto()
    """Loaded from memory, returned by a call, or kept in a variable that changes."""
    OPERATION = auto()
    """What is not a sum or a product, of `operands`."""


@dataclass(frozen=True)
class Symbol:
    role: Role
    name: str
    operands: tuple["Form", ...] = ()
    origin: object = None
    """Tells apart values that only look alike, so that `p[i + 1] - p[i]` does not cancel."""


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "/": np.floor_divide,
    "%": np.remainder,
    ">>": np.right_shift,
    "<<": np.left_shift,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
}
Product = frozenset[tuple[Symbol, int]]
"""Symbols and their powers."""


@dataclass(frozen=True)
class Form:
    terms: frozenset[tuple[Product, int]]

    @staticmethod
    def _of(terms: Mapping[Product, int]) -> "Form":
        return Form(frozenset(term for term in terms.items() if term[1]))

    @staticmethod
    def number(value: int) -> "Form":
        return Form._of({frozenset(): value})

    @staticmethod
    def symbol(role: Role, name: str, *operands: "Form", origin: object = None) -> "Form":
        return Form._of({frozenset({(Symbol(role, name, operands, origin), 1)}): 1})

    def __add__(self, other: "Form") -> "Form":
        terms = Counter(dict(self.terms))
        terms.update(dict(other.terms))
        return Form._of(terms)

    def __neg__(self) -> "Form":
        return self * Form.number(-1)

    def __sub__(self, other: "Form") -> "Form":
        return self + -other

    def __mul__(self, other: "Form") -> "Form":
        terms: Counter[Product] = Counter()
        for one, a in self.terms:
            for another, b in other.terms:
                terms[frozenset((Counter(dict(one)) + Counter(dict(another))).items())] += a * b
        return Form._of(terms)

    @property
    def constant(self) -> int | None:
        return None if any(product for product, _ in self.terms) else sum(c for _, c in self.terms)

    def leaves(self) -> set[Symbol]:
        found = set()
        for product, _ in self.terms:
            for symbol, _ in product:
                if symbol.role != Role.OPERATION:
                    found.add(symbol)
                for operand in symbol.operands:
                    found |= operand.leaves()
        return found

    def names(self, role: Role) -> list[str]:
        return sorted(leaf.name for leaf in self.leaves() if leaf.role == role)

    @property
    def uniform(self) -> bool:
        """Equal in all threads of a block that have taken the same path."""
        return not self.names(Role.THREAD) and not self.names(Role.UNKNOWN)

    def evaluate(self, value_of: Callable[[Symbol], Any]) -> Any:
        """An estimate: an operation that is not known counts as the sum of its operands."""

        def factor(symbol: Symbol) -> Any:
            if symbol.role != Role.OPERATION:
                return value_of(symbol)
            operands = [operand.evaluate(value_of) for operand in symbol.operands]
            if symbol.name in _OPERATIONS and len(operands) == 2:
                return _OPERATIONS[symbol.name](*operands)
            return sum(operands, np.int64(0))

        total = np.int64(0)
        with np.errstate(all="ignore"):
            for product, coefficient in self.terms:
                term = np.int64((coefficient + 2**63) % 2**64 - 2**63)
                for symbol, power in product:
                    term = term * factor(symbol) ** power
                total = total + term
        return total
