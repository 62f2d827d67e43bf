"""A kernel's values, counted loops and memory accesses as affine forms, through its calls."""

from collections.abc import Iterator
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
_MOST_CALLS = 500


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
    """The kernel's parameter that it goes through."""
    offset: Form
    """In bytes."""

    @property
    def is_read(self) -> bool:
        return is_only_read(self.node)


class Kernel:
    """A kernel's own body, or that of a __device__ function as one call of it sees it."""

    def __init__(
        self, source: Source, node: Node, caller: "Kernel | None" = None, call: Node | None = None
    ) -> None:
        self.source, self.node, self.name = source, node, node.name
        self.caller, self.call = caller, call
        self.root: Kernel = caller.root if caller else self
        self.scopes: list[Kernel] = caller.scopes if caller else []
        """The kernel, and every call under it."""
        self.number = len(self.scopes)
        self.scopes.append(self)
        self.body, self.parameters = node.children[-1], node.parameters
        self.arguments = dict(zip(self.parameters, call.arguments if call else [], strict=False))
        self.variables = {found.key: found for found in node.find("VAR_DECL", "PARM_DECL")}
        self.uses = references([node])
        self.loops = list(self.body.find(*LOOPS))
        self._counters: dict[Node, Counter | None] = {}
        self._values: dict[str, Form] = {}
        self.callees = {
            call: Kernel(source, function, self, call)
            for call in self.body.find("CALL_EXPR")
            if (function := source.definitions.get(call.key)) and self._can_follow(call, function)
        }

    def _can_follow(self, call: Node, function: Node) -> bool:
        return (
            function.kind == "FUNCTION_DECL"
            and call.children[0].bare().key == call.key
            and len(call.arguments) == len(function.parameters)
            and "kernel" not in function.marks
            and all(scope.node is not function for scope, _ in self.path_to(call))
            and len(self.scopes) < _MOST_CALLS
        )

    def path_to(self, node: Node) -> Iterator[tuple["Kernel", Node]]:
        """The node, and then each call that leads to it."""
        yield self, node
        if self.caller and self.call:
            yield from self.caller.path_to(self.call)

    def result(self, call: Node) -> "tuple[Kernel, Node] | None":
        """The expression that a call returns, if the function does nothing else."""
        callee = self.callees.get(call)
        if callee and [child.kind for child in callee.body.children] == ["RETURN_STMT"]:
            return next(((callee, value) for value in callee.body.children[0].children), None)
        return None

    def has_effect(self, expression: Node) -> bool:
        """Whether it may matter how often it is evaluated."""
        for node in expression.walk():
            if node.kind == "CALL_EXPR":
                if found := self.result(node):
                    if found[0].has_effect(found[1]):
                        return True
                elif node.name not in ("min", "max") or "harmless" not in node.marks:
                    return True
            elif node.kind == "COMPOUND_ASSIGNMENT_OPERATOR" or node.operator in ("=", "++", "--"):
                return True
        return False

    def unsettled_in(self, loop: Node, form: Form) -> list[str]:
        """The unknown values in a form that may change while the loop runs."""

        def is_settled(origin: object) -> bool:
            if not isinstance(origin, Node):
                return False
            if not origin.within(loop):
                return any(origin.root is scope.node for scope, _ in self.path_to(loop))
            variable = self.variables.get(origin.key) if origin.kind == "DECL_REF_EXPR" else None
            if not variable or variable.within(loop) or variable.marks & {"static", "shared"}:
                return False
            return variable.type.category in ("integer", "pointer") and all(
                assignment_to(use) and not use.within(loop) for use in self.changes(variable)
            )

        unknown = (leaf for leaf in form.leaves() if leaf.role == Role.UNKNOWN)
        return sorted(leaf.name for leaf in unknown if not is_settled(leaf.origin))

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

    def require_counter(self, loop: Node) -> Counter:
        if not (counter := self.counter(loop)):
            raise RefusalError("it is not a for loop with a counter that only its header changes")
        return counter

    def _find_counter(self, loop: Node) -> Counter | None:
        try:
            start, condition, step = self.parts(loop)
        except RefusalError:
            return None
        if not (start and condition and step and step.operator in ("++", "--", "+=", "-=", "=")):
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
        if step.operator == "=":  # name = name + step
            step = step.children[1].bare()
            binary = step.operator in ("+", "-") and len(step.children) == 2
            if not binary or step.children[0].bare().key != variable.key:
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
            if self.changes(variable) or variable.type.category == "reference":
                return unknown
            if self.caller:
                return self.caller.value(self.arguments[variable])
            return Form.symbol(Role.UNIFORM, use.name)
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
        if found := self.result(node):
            return found[0].value(found[1])
        if kind not in ("BINARY_OPERATOR", "UNARY_OPERATOR", "CONDITIONAL_OPERATOR") or (
            node.operator in ("=", "++", "--") or (len(children) == 1 and node.operator in "*&")
        ):
            what = "a call's result" if kind == "CALL_EXPR" else "a value in memory"
            return Form.symbol(Role.UNKNOWN, what, origin=node)
        operands = [self.value(child) for child in children]
        if whole and all(child.type.category == "integer" for child in children):
            return _arithmetic(node, operands)
        return Form.symbol(Role.OPERATION, node.operator, *operands, origin=node)

    def address(self, pointer: Node, seen: tuple[Node, ...] = ()) -> tuple[Node, Form] | None:
        """The kernel's parameter that a pointer comes from, and its offset in bytes."""
        pointer = pointer.bare(*CASTS)
        if pointer.type.category == "array" and is_element(pointer):
            return self._place(pointer, seen)
        if pointer.operator == "&" and is_element(pointer.children[0].bare()):
            return self._place(pointer.children[0].bare(), seen)
        if pointer.operator in ("+", "-") and len(pointer.children) == 2:
            return self._indexed(pointer, pointer.type.pointee_size, seen)
        variable = self.variables.get(pointer.key) if pointer.kind == "DECL_REF_EXPR" else None
        if variable in self.parameters and variable:
            base = (variable, Form.number(0)) if not self.caller else None
            if self.caller and variable.type.category != "reference":
                base = self.caller.address(self.arguments[variable])
            moved = self._moved(variable, pointer)
            return (base[0], base[1] + moved) if base and moved else None
        if variable and variable not in seen and (definition := self.definition(variable)):
            return self.address(definition, (*seen, variable))
        return None

    def _moved(self, parameter: Node, use: Node) -> Form | None:
        """How far `+=` has taken a pointer by now. None if it may point into something else."""
        moved = Form.number(0)
        for change in map(assignment_to, self.changes(parameter)):
            if not change or change.operator not in ("+=", "-=", "++", "--"):
                return None
            if change.parent is not self.body or change.operator != "+=" or use.within(change):
                moved += Form.symbol(Role.UNKNOWN, parameter.name, origin=use)
            elif change.start < use.start:
                moved += self.value(change.children[1]) * Form.number(change.type.pointee_size)
            elif change.start == use.start:  # both are in one macro
                return None
        return moved

    def _indexed(self, node: Node, size: int, seen: tuple[Node, ...]) -> tuple[Node, Form] | None:
        pointer, index = sorted(node.children, key=lambda child: child.type.category == "integer")
        if not (base := self.address(pointer, seen)):
            return None
        step = Form.number(-size if node.operator == "-" else size)
        return base[0], base[1] + self.value(index) * step

    def _place(self, element: Node, seen: tuple[Node, ...] = ()) -> tuple[Node, Form] | None:
        if element.kind == "ARRAY_SUBSCRIPT_EXPR":
            return self._indexed(element, element.type.size, seen)
        return self.address(element.children[0], seen)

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
