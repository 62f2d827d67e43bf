"""What the host code shows of a kernel: its block shapes, and which arrays are distinct."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from phasepoint.companions.optimize.project import Neighbours
from phasepoint.companions.optimize.tree import CASTS, Node, Source
from phasepoint.companions.optimize.uses import (
    assignment_to,
    call_of,
    is_only_read,
    references,
)

Shape = tuple[int, int, int]
_ALLOCATE = ("cudaMalloc", "cudaMallocManaged", "cudaMallocPitch", "cudaMallocAsync")
_MOST_WRAPPERS = 8


@dataclass(frozen=True)
class Launch:
    node: Node
    block: Shape | None


class Host:
    def __init__(self, source: Source, compiled: Sequence[Path] = ()) -> None:
        """`compiled` is every file of the build, where that is known."""
        self.source, self.knows_build = source, bool(compiled)
        self.neighbours = Neighbours([file.path for file in source.files], compiled)
        # What a template does shows in its instances.
        roots = [root for root in source.declarations if "template" not in root.marks]
        self.uses = references(roots)
        self.variables = {n.key: n for root in roots for n in root.find("VAR_DECL", "PARM_DECL")}
        self._has_main = any(root.name == "main" and root.body for root in roots)
        self._mentions = self._count_mentions()

    def _count_mentions(self) -> Counter[str]:
        """Tokens that may mean a function, and not a variable, a member or a path."""
        source = self.source
        nodes = [node for root in source.declarations for node in root.walk()]
        variables = [node for node in nodes if node.kind in ("VAR_DECL", "PARM_DECL")]
        keys = {variable.key for variable in variables}
        known = {(n.start, n.name) for n in nodes if n.kind == "DECL_REF_EXPR" and n.key in keys}
        for variable in variables:
            tokens = source.tokens[source.token_at(variable.start) : source.token_at(variable.end)]
            known.update([(t.start, t.text) for t in tokens if t.text == variable.name][:1])
        return Counter(
            token.text
            for index, token in enumerate(source.tokens)
            if (token.start, token.text) not in known
            and source.spelt(index - 1) not in (".", "->")
            and source.spelt(index + 1) not in (".", "/")
        )

    def _neighbour_using(self, declared: Node) -> str | None:
        home = self.source.file_at(declared.start).path
        return self.neighbours.using(declared.name, home, self._has_main)

    def _settled(self, use: Node) -> Node | None:
        """The initialiser of a variable that never changes."""
        variable = self.variables.get(use.key) if use.kind == "DECL_REF_EXPR" else None
        if not variable or variable.kind != "VAR_DECL" or not variable.children:
            return None
        settled = all(map(is_only_read, self.uses[use.key])) and not use.within(variable)
        return variable.children[0] if settled else None

    def _number(self, node: Node) -> int | None:
        if node.constant is None and (first := self._settled(node.bare())):
            return self._number(first)
        return node.constant

    def _shape(self, node: Node) -> Shape | None:
        node = node.bare(*CASTS)
        if first := self._settled(node):
            return self._shape(first)
        if node.kind != "CALL_EXPR" or node.name not in ("dim3", ""):
            return None
        if len(node.children) == 1 and node.children[0].type.category == "record":
            return self._shape(node.children[0])
        x, y, z = [*map(self._number, node.children), 1, 1, 1][:3]
        return (x, y, z) if x and y and z and min(x, y, z) > 0 and x * y * z <= 1024 else None

    def _calls(self, function: Node) -> list[Node]:
        return list(filter(None, map(call_of, self.uses[function.key])))

    def launches(self, kernel: Node) -> list[Launch]:
        return [
            Launch(call, self._shape(call.children[1].children[2]))
            for call in self._calls(kernel)
            if len(call.children) - 2 == len(call.arguments) == len(kernel.parameters)
        ]

    def unseen_calls(self, function: Node) -> str | None:
        """Why a kernel or a host function may have callers other than those that were parsed."""
        source, name = self.source, function.name
        calls = self._calls(function)
        if not calls:
            return f"{source.path.name} never calls {name}"
        # Counting tokens also finds calls that clang skipped or could not resolve.
        named = [node for node in source.declarations if node.name == name]
        declared = {
            node.start for node in named if not node.body or source.as_written(node) is node
        }
        used = {use.start for node in named for use in self.uses[node.key]}
        escapes = any(not (call_of(use) or _is_queried(use)) for use in self.uses[function.key])
        if "kernel" in function.marks:
            escapes |= len(self.launches(function)) < len(calls)
        if escapes or self._mentions[name] != len(declared) + len(used):
            return f"{name} is also named elsewhere than in a plain call"
        if other := self._neighbour_using(function):
            return f"{other} may also call {name}"
        listed = self.knows_build and "kernel" in function.marks
        if not (self._has_main or listed or function.marks & {"static", "instance"}):
            return f"{name} is not static, so another file may call it"
        return None

    def pointer_variable(self, argument: Node) -> Node | None:
        """The variable or parameter `p`, for `p`, `p + n`, `&p[n]` or a lasting copy of those."""
        argument = argument.bare(*CASTS)
        if argument.operator == "&" and argument.children[0].bare().kind == "ARRAY_SUBSCRIPT_EXPR":
            return self.pointer_variable(argument.children[0].bare().children[0])
        if argument.type.category not in ("pointer", "array"):
            return None
        if argument.operator in ("+", "-"):
            return self.pointer_variable(argument.children[0])
        variable = self.variables.get(argument.key) if argument.kind == "DECL_REF_EXPR" else None
        if variable and variable.type.category == "pointer" and not variable.marks & {"static"}:
            first = self._settled(argument)
            return (first and self.pointer_variable(first)) or variable
        return variable

    def may_overlap(self, arguments: Sequence[Node], depth: int = 0) -> str | None:
        """Why the arguments are not proved to lie each in an allocation of its own."""
        line, variables = (
            arguments[0].line,
            list(filter(None, map(self.pointer_variable, arguments))),
        )
        if len(variables) < len(arguments):
            return f"line {line} passes a pointer that is not a plain variable"
        if len(set(variables)) < len(variables):
            return f"line {line} passes {variables[0].name} as both"
        passed = [variable for variable in variables if variable.kind == "PARM_DECL"]
        if not passed:
            return next(filter(None, map(self._not_owned, variables)), None)
        wrapper = passed[0].root
        plain = wrapper.kind == "FUNCTION_DECL" and wrapper not in self.source.errors
        for parameter in passed:
            if not (plain and depth < _MOST_WRAPPERS and parameter.parent is wrapper) or (
                parameter.type.category == "reference"
                or not all(map(is_only_read, self.uses[parameter.key]))
            ):
                return f"{parameter.name} on line {line} cannot be traced to a cudaMalloc"
        if unseen := self.unseen_calls(wrapper):
            return unseen
        for call in self._calls(wrapper):
            given = dict(zip(wrapper.parameters, call.arguments, strict=False))
            outer = [given.get(*pair) for pair in zip(variables, arguments, strict=True)]
            if why := self.may_overlap(outer, depth + 1):
                return why
        return None

    def _not_owned(self, variable: Node) -> str | None:
        """Unless the variable only ever gets its value from cudaMalloc, or is null."""
        source, name = self.source, variable.name
        changes = [place for place in self.uses[variable.key] if not is_only_read(place)]
        values = [*variable.children]
        for place in changes:
            if not _is_allocated(place):
                change = assignment_to(place)
                values.append(change.children[1] if change and change.operator == "=" else place)
        if (
            variable.type.category != "pointer"
            or not any(map(_is_allocated, changes))
            or any(any(v.find("DECL_REF_EXPR", "MEMBER_REF_EXPR", "CALL_EXPR")) for v in values)
        ):
            return f"{name} does not get its value from cudaMalloc alone"
        if (variable.root in source.errors) if variable.parent else source.errors:
            return f"code that could set {name} cannot be parsed"
        other = None if variable.parent else self._neighbour_using(variable)
        return other and f"{other} may also set {name}"


def _is_queried(use: Node) -> bool:
    """Whether a kernel is named only to set or ask something about it."""
    call = next((above for above in use.ancestors() if above.bare(*CASTS) is above), None)
    return bool(call and call.name.startswith(("cudaFunc", "cudaOccupancy")))


def _is_allocated(place: Node) -> bool:
    call = next((above for above in place.ancestors() if above.kind == "CALL_EXPR"), None)
    if not call or call.name not in _ALLOCATE or len(call.children) < 2:
        return False
    first = call.children[1].bare(*CASTS)
    return first.operator == "&" and first.children[0].bare() is place
