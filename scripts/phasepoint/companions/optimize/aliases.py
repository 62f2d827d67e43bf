"""Which of a kernel's arrays may be written, and which are proved not to overlap."""

from collections.abc import Iterable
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
    def _nodes(self) -> list[Node]:
        return list(reachable(self.kernel.source, self.kernel.node))

    def foreign_pointer(self, nodes: Iterable[Node]) -> Node | None:
        """A pointer that comes from neither a parameter nor a variable's address."""
        variables = (node for node in self._nodes if node.kind in ("VAR_DECL", "PARM_DECL"))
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

    @cached_property
    def _foreign(self) -> Node | None:
        return self.foreign_pointer(self._nodes)

    @cached_property
    def _device_variable(self) -> Node | None:
        """One that the kernel uses. The host could pass its address."""
        variables = (self.host.variables.get(node.key) for node in self._nodes)
        return next((v for v in variables if v and "device" in v.marks and not v.type.const), None)

    def _require_apart(self, array: Node, other: Node) -> None:
        """`other` is another parameter, or a __device__ variable."""
        kernel, host = self.kernel, self.host
        doubt = host.unseen_calls(kernel.node)
        for launch in host.launches(kernel.node):
            given = dict(zip(kernel.parameters, launch.node.arguments, strict=True))
            passed = [given[pointer] for pointer in (array, other) if pointer in given]
            one, *others = map(host.pointer_variable, passed)
            if one and one in others:
                raise RefusalError(
                    f"line {launch.node.line} passes {one.name} as both {array.name} and "
                    f"{other.name}, and one of them is written"
                )
            doubt = doubt or host.may_overlap(passed)
        if doubt and not (array.type.restrict or other.type.restrict):
            use = "written" if other in self.written else "used"
            raise RefusalError(
                f"{other.name} is {use} and may alias {array.name}, as {doubt}; "
                f"if it cannot, declare {array.name} __restrict__"
            )

    def require_own_name(self, array: Node) -> None:
        """What `__restrict__` promises: if an element is written, no other pointer reaches it."""
        if not array.type.restrict and self._foreign:
            raise RefusalError(
                f"the pointer on line {self._foreign.line} may alias {array.name}; "
                f"if it cannot, declare {array.name} __restrict__"
            )
        for other in self.pointers:
            if other is not array and (other in self.written or array in self.written):
                self._require_apart(array, other)
        if self._device_variable:
            self._require_apart(array, self._device_variable)

    def require_constant(self, array: Node) -> None:
        """Nothing may write the array while a block holds a copy, under its own name or another."""
        if write := self.written.get(array):
            raise RefusalError(f"{array.name} may be written on line {write.line}")
        self.require_own_name(array)
