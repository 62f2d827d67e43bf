"""Which of a kernel's arrays may be written, and which are proved not to overlap."""

from functools import cached_property

from phasepoint.companions.optimize.hazards import reachable
from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.launches import Host
from phasepoint.companions.optimize.tree import CASTS, Node, RefusalError
from phasepoint.companions.optimize.uses import CACHED_LOADS, is_element, written_through


class Aliases:
    def __init__(self, kernel: Kernel, host: Host) -> None:
        self.kernel, self.host = kernel, host
        self.pointers = [p for p in kernel.parameters if p.type.category in ("pointer", "array")]
        self.written = {
            pointer: write
            for pointer in self.pointers
            if (write := written_through(pointer.key, host.uses, kernel.source.definitions))
        }

    @cached_property
    def _foreign_pointer(self) -> Node | None:
        """A pointer that comes from neither a parameter nor a variable's address."""
        nodes = list(reachable(self.kernel.source, self.kernel.node))
        variables = (node for node in nodes if node.kind in ("VAR_DECL", "PARM_DECL"))
        local = {node.key for node in variables if not node.marks & {"static", "shared"}}
        for node in nodes:
            if "reference" in node.marks or (
                node.type.category == "pointer"
                and (
                    is_element(node)
                    or node.kind == "MEMBER_REF_EXPR"
                    or (node.kind == "DECL_REF_EXPR" and node.key not in local)
                    or (node.kind in CASTS and node.children[-1].bare().type.category == "integer")
                    or (node.kind == "CALL_EXPR" and node.name in CACHED_LOADS)
                )
            ):
                return node
        return None

    def _require_apart(self, array: Node, other: Node) -> None:
        kernel, host = self.kernel, self.host
        doubt = host.unseen_calls(kernel.node)
        for launch in host.launches(kernel.node):
            given = dict(zip(kernel.parameters, launch.node.arguments, strict=True))
            one, another = (host.pointer_variable(given[pointer]) for pointer in (array, other))
            if one and one is another:
                raise RefusalError(
                    f"line {launch.node.line} passes {one.name} as both {array.name} and "
                    f"{other.name}, and one of them is written"
                )
            doubt = doubt or host.may_overlap(given[array], given[other])
        if doubt and not (array.type.restrict or other.type.restrict):
            use = "written" if other in self.written else "read"
            raise RefusalError(
                f"{other.name} is {use} and may alias {array.name}, as {doubt}; "
                f"if it cannot, declare {array.name} __restrict__"
            )

    def require_own_name(self, array: Node) -> None:
        """What `__restrict__` promises: if an element is written, no other pointer reaches it."""
        if not array.type.restrict and (foreign := self._foreign_pointer):
            raise RefusalError(
                f"the pointer on line {foreign.line} may alias {array.name}; "
                f"if it cannot, declare {array.name} __restrict__"
            )
        for other in self.pointers:
            if other is not array and (other in self.written or array in self.written):
                self._require_apart(array, other)

    def require_constant(self, array: Node) -> None:
        """Nothing may write the array while a block holds a copy, under its own name or another."""
        if write := self.written.get(array):
            raise RefusalError(f"{array.name} may be written on line {write.line}")
        self.require_own_name(array)
