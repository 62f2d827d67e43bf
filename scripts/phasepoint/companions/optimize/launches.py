"""What the host code shows of a kernel: its block shapes, and which arrays are distinct."""

from dataclasses import dataclass

from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.tree import CASTS, Node, Source
from phasepoint.companions.optimize.uses import is_only_read, references

Shape = tuple[int, int, int]
_CONFIGURE = ("cudaConfigureCall", "__cudaPushCallConfiguration")
_ALLOCATE = ("cudaMalloc", "cudaMallocManaged", "cudaMallocPitch", "cudaMallocAsync")


@dataclass(frozen=True)
class Launch:
    node: Node
    block: Shape | None
    arguments: list[Node]
    in_main_file: bool


class Host:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.uses = references(source.declarations)
        self.variables = {
            node.key: node for root in source.declarations for node in root.find("VAR_DECL")
        }

    def _settled(self, use: Node) -> Node | None:
        """The initialiser of a variable that never changes."""
        variable = self.variables.get(use.key) if use.kind == "DECL_REF_EXPR" else None
        if variable and variable.children and all(map(is_only_read, self.uses[use.key])):
            return variable.children[0] if not use.within(variable) else None
        return None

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

    def launches(self, kernel: Kernel) -> list[Launch]:
        found = []
        for use in self.uses[kernel.node.key]:
            call = next((above for above in use.ancestors() if above.kind == "CALL_EXPR"), None)
            if call and call.children[0].bare() is use and len(call.children) > 1:
                configuration = call.children[1]
                if configuration.name in _CONFIGURE:
                    block = self._shape(configuration.children[2])
                    in_main_file = "main_file" in list(call.ancestors())[-1].marks
                    found.append(Launch(call, block, call.children[2:], in_main_file))
        return found

    def sees_every_launch(self, kernel: Kernel) -> bool:
        declarations, launches = self.source.declarations, self.launches(kernel)
        whole_program = any(node.name == "main" for node in declarations)
        declared = sum(n.key == kernel.node.key and "main_file" in n.marks for n in declarations)
        # Counting tokens also finds launches that clang skipped or could not resolve.
        mentions = sum(token.text == kernel.name for token in self.source.tokens)
        return (
            (whole_program or "static" in kernel.node.marks)
            and 0 < len(launches) == len(self.uses[kernel.node.key])
            and mentions == declared + sum(launch.in_main_file for launch in launches)
        )

    def pointer_variable(self, argument: Node) -> Node | None:
        """`p`, for an argument such as `p` or `p + n`."""
        argument = argument.bare(*CASTS)
        if argument.operator in ("+", "-") and argument.type.category == "pointer":
            return self.pointer_variable(argument.children[0])
        return argument if argument.kind == "DECL_REF_EXPR" else None

    def owns_allocation(self, use: Node) -> bool:
        """Whether the variable only ever gets its value from cudaMalloc."""
        variable = self.variables.get(use.key)
        if not variable or variable.type.category != "pointer":
            return False
        scope = list(variable.ancestors())
        if (scope[-1] in self.source.errors) if scope else self.source.errors:
            return False
        if variable.children and any(variable.children[0].find("DECL_REF_EXPR", "CALL_EXPR")):
            return False
        changes = [place for place in self.uses[use.key] if not is_only_read(place)]
        return bool(changes) and all(map(_is_allocated, changes))


def _is_allocated(place: Node) -> bool:
    call = next((above for above in place.ancestors() if above.kind == "CALL_EXPR"), None)
    if not call or call.name not in _ALLOCATE or len(call.children) < 2:
        return False
    first = call.children[1].bare(*CASTS)
    return first.operator == "&" and first.children[0].bare() is place
