"""One kernel's values, counted loops and memory accesses, as affine forms."""

from dataclasses import dataclass
from functools import cached_property

from phasepoint.companions.optimize.affine import Form, Role
from phasepoint.companions.optimize.tree import (
    CASTS,
    IMPLICIT_CAST,
    LOOPS,
    Node,
    RefusalError,
    Source,
)
from phasepoint.companions.optimize.uses import assignment_to, is_element, is_only_read, references

_BUILT_IN = {"threadIdx": Role.THREAD} | dict.fromkeys(
    ("blockIdx", "blockDim", "gridDim"), Role.UNIFORM
)
_MOST_TERMS = 200


@dataclass(frozen=True)
class Counter:
    """`for (name = start; condition; name += step)`, where nothing else changes the variable."""

    variable: Node
    start: Form
    step: Form
    condition: Node
    iteration: str


@dataclass(frozen=True)
class Access:
    node: Node
    array: Node
    """The parameter that it goes through."""
    offset: Form
    """In bytes."""

    @property
    def is_read(self) -> bool:
        return is_only_read(self.node)


class Kernel:
    def __init__(self, source: Source, node: Node) -> None:
        self.source, self.node, self.name = source, node, node.name
        self.body = node.children[-1]
        self.parameters = [child for child in node.children if child.kind == "PARM_DECL"]
        self.variables = {found.key: found for found in node.find("VAR_DECL", "PARM_DECL")}
        self.uses = references([node])
        self.loops = list(self.body.find(*LOOPS))
        self._counters: dict[Node, Counter | None] = {}
        self._values: dict[str, Form] = {}

    def changes(self, variable: Node) -> list[Node]:
        return [use for use in self.uses[variable.key] if not is_only_read(use)]

    def definition(self, variable: Node) -> Node | None:
        """The one expression that a local variable ever holds."""
        if variable.kind != "VAR_DECL" or variable.marks & {"static", "shared"}:
            return None
        if variable.type.category not in ("integer", "floating", "pointer"):
            return None
        changes = self.changes(variable)
        if variable.children:
            return None if changes else variable.children[0]
        change = assignment_to(changes[0]) if len(changes) == 1 else None
        block = variable.parent and variable.parent.parent
        if change and change.operator == "=" and change.parent is block:
            return change.children[1]
        return None

    def parts(self, loop: Node) -> list[Node | None]:
        """A for loop's start, condition and step. Clang leaves out the empty ones."""
        ranges = self.source.header(loop)
        present = [first < stop for first, stop in ranges]
        if len(ranges) != 3 or sum(present) != len(loop.children) - 1:
            raise RefusalError(f"the loop on line {loop.line} has an unusual header")
        children = iter(loop.children)
        return [next(children) if there else None for there in present]

    def counter(self, loop: Node) -> Counter | None:
        if loop not in self._counters:
            self._counters[loop] = None
            if loop.kind == "FOR_STMT":
                self._counters[loop] = self._find_counter(loop)
        return self._counters[loop]

    def _find_counter(self, loop: Node) -> Counter | None:
        try:
            start, condition, step = self.parts(loop)
        except RefusalError:
            return None
        if not (start and condition and step and step.operator in ("++", "--", "+=", "-=")):
            return None
        variable = self.variables.get(step.children[0].bare().key)
        if not variable or variable.type.category != "integer" or variable.type.size < 4:
            return None
        if variable.marks & {"static", "shared"}:
            return None
        if variable.parent is start and variable.children:
            first = variable.children[0]
        elif start.operator == "=" and start.children[0].bare().key == variable.key:
            first = start.children[1]
        else:
            return None
        for use in self.changes(variable):
            change = assignment_to(use)
            if not change or (use.within(loop) and change not in (start, step)):
                return None
        amount = self.value(step.children[1]) if len(step.children) == 2 else Form.number(1)
        if amount.names(Role.UNKNOWN) or step.children[-1].type.category != "integer":
            return None
        amount = -amount if "-" in step.operator else amount
        return Counter(variable, self.value(first), amount, condition, f"loop@{loop.start}")

    def _variable_value(self, use: Node) -> Form:
        unknown = Form.symbol(Role.UNKNOWN, use.name, origin=use)
        if not (variable := self.variables.get(use.key)):
            return Form.number(32) if use.name == "warpSize" else unknown
        for loop in (above for above in use.ancestors() if above.kind == "FOR_STMT"):
            counter = self.counter(loop)
            if counter and counter.variable is variable and not use.within(loop.children[0]):
                return counter.start + counter.step * Form.symbol(Role.ITERATION, counter.iteration)
        if variable.kind == "PARM_DECL":
            return unknown if self.changes(variable) else Form.symbol(Role.UNIFORM, use.name)
        if not (definition := self.definition(variable)):
            return unknown
        if variable.key not in self._values:
            self._values[variable.key] = unknown  # in case it is defined by itself
            self._values[variable.key] = self.value(definition)
        return self._values[variable.key]

    def value(self, node: Node) -> Form:
        kind, children = node.kind, node.children
        if node.constant is not None:
            return Form.number(node.constant)
        if kind == "FLOATING_LITERAL":
            return Form.symbol(Role.OPERATION, "literal", origin=node)
        if kind == "DECL_REF_EXPR":
            return self._variable_value(node)
        if kind == "MEMBER_REF_EXPR" and children and not is_element(node):
            owner = children[0].bare()
            if owner.name in _BUILT_IN and owner.key not in self.variables:
                return Form.symbol(_BUILT_IN[owner.name], f"{owner.name}.{node.name}")
            if self.value(owner).uniform and owner.type.category == "record":
                return Form.symbol(Role.OPERATION, f".{node.name}", self.value(owner))
        whole = node.type.category == "integer" and node.type.size >= 4
        if kind in ("PAREN_EXPR", IMPLICIT_CAST, *CASTS) and len(children) == 1:
            inner = self.value(children[0])
            keeps_value = whole and children[0].type.category == "integer"
            return inner if keeps_value else Form.symbol(Role.OPERATION, "cast", inner, origin=node)
        if kind == "CALL_EXPR" and node.name in ("min", "max") and "harmless" in node.marks:
            return Form.symbol(Role.OPERATION, node.name, *map(self.value, children[1:]))
        if kind not in ("BINARY_OPERATOR", "UNARY_OPERATOR", "CONDITIONAL_OPERATOR") or (
            node.operator in ("=", "++", "--") or (len(children) == 1 and node.operator in "*&")
        ):
            what = "a call's result" if kind == "CALL_EXPR" else "a value in memory"
            return Form.symbol(Role.UNKNOWN, what, origin=node)
        operands = [self.value(child) for child in children]
        if whole and all(child.type.category == "integer" for child in children):
            return _arithmetic(node, operands)
        return Form.symbol(Role.OPERATION, node.operator, *operands, origin=node)

    def _address(self, pointer: Node, seen: tuple[Node, ...] = ()) -> tuple[Node, Form] | None:
        """The parameter that a pointer comes from, and its offset in bytes."""
        pointer = pointer.bare(*CASTS)
        if pointer.type.category == "array" and is_element(pointer):
            return self._place(pointer, seen)
        if pointer.operator == "&" and is_element(pointer.children[0].bare()):
            return self._place(pointer.children[0].bare(), seen)
        if pointer.operator in ("+", "-") and len(pointer.children) == 2:
            return self._indexed(pointer, pointer.type.pointee_size, seen)
        variable = self.variables.get(pointer.key) if pointer.kind == "DECL_REF_EXPR" else None
        if variable in self.parameters and variable:
            moved = Form.symbol(Role.UNKNOWN, variable.name)
            return variable, moved if self.changes(variable) else Form.number(0)
        if variable and variable not in seen and (definition := self.definition(variable)):
            return self._address(definition, (*seen, variable))
        return None

    def _indexed(self, node: Node, size: int, seen: tuple[Node, ...]) -> tuple[Node, Form] | None:
        pointer, index = sorted(node.children, key=lambda child: child.type.category == "integer")
        if not (base := self._address(pointer, seen)):
            return None
        step = Form.number(-size if node.operator == "-" else size)
        return base[0], base[1] + self.value(index) * step

    def _place(self, element: Node, seen: tuple[Node, ...] = ()) -> tuple[Node, Form] | None:
        if element.kind == "ARRAY_SUBSCRIPT_EXPR":
            return self._indexed(element, element.type.size, seen)
        return self._address(element.children[0], seen)

    @cached_property
    def accesses(self) -> list[Access]:
        elements = [n for n in self.body.walk() if is_element(n) and n.type.category != "array"]
        return [
            Access(node, *place)
            for node in elements
            if (place := self._place(node))
            and not (node.parent and node.parent.operator == "&" and len(node.parent.children) == 1)
        ]

    def accesses_of(self, loop: Node) -> list[Access]:
        """Those whose innermost loop this is."""
        return [access for access in self.accesses if enclosing_loop(access.node) is loop]


def _arithmetic(node: Node, operands: list[Form]) -> Form:
    operator = node.operator
    one, other = operands if len(operands) == 2 else (Form.number(0), operands[0])
    if operator in ("+", "-"):
        return one + other if operator == "+" else one - other
    if operator == "*" and len(one.terms) * len(other.terms) <= _MOST_TERMS:
        return one * other
    if operator == "<<" and other.constant in range(63):
        return one * Form.number(1 << (other.constant or 0))
    return Form.symbol(Role.OPERATION, operator, *operands, origin=node)


def enclosing_loop(node: Node) -> Node | None:
    return next((above for above in node.ancestors() if above.kind in LOOPS), None)
