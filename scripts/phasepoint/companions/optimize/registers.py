"""Keep in a register the elements that a loop updates, and mark pointers `__restrict__`.

Between two synchronisations, an element that a thread writes is its own: any other thread that
touched it would race. So the loop may work on a copy, if it is sure to write the element, does not
synchronise, and reaches the element under no other name.
"""

import numpy as np

from phasepoint.companions.optimize.affine import Form, Role
from phasepoint.companions.optimize.aliases import Aliases
from phasepoint.companions.optimize.convergence import jumps_of
from phasepoint.companions.optimize.edits import Edit, LoopText
from phasepoint.companions.optimize.elements import Element, describe
from phasepoint.companions.optimize.footprint import Occupancy
from phasepoint.companions.optimize.hazards import indices_read, reachable, synchronisation
from phasepoint.companions.optimize.kernel import Access, Kernel
from phasepoint.companions.optimize.tree import Node, RefusalError
from phasepoint.companions.optimize.uses import assignment_to, may_be_skipped


def _stays(kernel: Kernel, loop: Node, access: Access) -> bool:
    """Whether every pass of the loop has the same element."""
    counter = kernel.counter(loop)
    return bool(counter and counter.iteration not in access.offset.names(Role.ITERATION))


def _require_own_elements(kernel: Kernel, accesses: list[Access], occupancy: Occupancy) -> None:
    """Threads that share an element race already, and a register would change how."""
    access = accesses[0]
    if unknown := access.offset.names(Role.UNKNOWN):
        raise RefusalError(f"the index in {describe(access)} depends on {unknown[0]}")
    blocks = {name for name in indices_read(kernel.root) if name.startswith("blockIdx")}
    addresses = np.concatenate([occupancy.addresses(one) for one in accesses])
    if len(np.unique(addresses)) < len(addresses) or blocks - {*access.offset.names(Role.UNIFORM)}:
        raise RefusalError(f"other threads may share the element in {describe(access)}")


class Registers(LoopText):
    """A loop whose text works on registers."""

    def __init__(self, kernel: Kernel, loop: Node, aliases: Aliases, occupancy: Occupancy) -> None:
        counter = kernel.require_counter(loop)
        self.kernel, self.loop = kernel, loop
        stores = [access for access in kernel.accesses_of(loop) if not access.is_read]
        arrays = dict.fromkeys(store.array for store in stores if _stays(kernel, loop, store))
        if not arrays:
            raise RefusalError("it updates no element that is the same in every pass")
        if call := synchronisation(kernel.source, loop):
            raise RefusalError(f"other threads may look at memory after line {call.line}")
        if jump := next(jumps_of(loop), None) or next(loop.find("RETURN_STMT"), None):
            raise RefusalError(f"line {jump.line} may skip the update")
        if kernel.has_effect(counter.condition):
            raise RefusalError("its condition has a side effect, so it cannot be tested twice")
        # Even under __restrict__, it may be a copy of the array's own pointer.
        if foreign := aliases.foreign_pointer(reachable(kernel.source, loop)):
            name = next(iter(arrays)).name
            raise RefusalError(f"the pointer on line {foreign.line} may alias {name}")
        self.held: dict[str, list[Element]] = {}
        reasons = []
        for array in arrays:
            try:
                groups = self._elements(array, occupancy)
                aliases.require_own_name(array)
            except RefusalError as refusal:
                reasons.append(refusal)
                continue
            for group in groups:
                self.held[f"pp_held{len(self.held) or ''}_{group[0].base.name}"] = group
        if not self.held:
            raise reasons[0]
        super().__init__(kernel, loop)
        self.swaps = [e.replaced_by(name) for name, group in self.held.items() for e in group]
        self.swaps += self.without_start()

    def _elements(self, array: Node, occupancy: Occupancy) -> list[list[Element]]:
        """Every use of the array in the loop, by element. They must all be able to move."""
        kernel, loop, body = self.kernel, self.loop, self.loop.children[-1]
        accesses = [a for a in kernel.accesses if a.array is array and a.node.within(loop)]
        groups: dict[tuple[Form, str], list[Element]] = {}
        for access in accesses:
            node, first = access.node, accesses[0]
            apart = (access.offset - first.offset).constant
            alike = node.type.spelling == first.node.type.spelling and node.type.size
            if apart is None or not alike or apart % node.type.size or not node.within(body):
                raise RefusalError(f"line {node.line} may use the same element of {array.name}")
            number = node.parent if node.parent and "apart" in node.parent.marks else node
            plain = access.is_read or assignment_to(node)
            if number.type.category not in ("integer", "floating") or not plain:
                raise RefusalError(f"{describe(access)} is not a plain use of a number")
            member = "" if number is node else number.name
            element = Element(kernel, loop, access, member)
            groups.setdefault((access.offset, member), []).append(element)
        self._require_no_other_way(array, [e.base for group in groups.values() for e in group])
        updated = [g for g in groups.values() if not all(e.access.is_read for e in g)]
        for group in updated:
            stores = [element for element in group if not element.access.is_read]
            sure = [store for store in stores if not may_be_skipped(store.access.node, loop)]
            if not sure:
                raise RefusalError(f"{describe(stores[0].access)} is conditional")
            group.insert(0, group.pop(group.index(sure[0])))
        places = {offset: group[0].access for (offset, _), group in groups.items()}
        _require_own_elements(kernel, list(places.values()), occupancy)
        return updated

    def _require_no_other_way(self, array: Node, known: list[Node]) -> None:
        for use in self.loop.find("DECL_REF_EXPR"):
            variable = self.kernel.variables.get(use.key)
            if not variable or use in known:
                continue
            kind = variable.type.category
            if kind in ("pointer", "reference") or (kind, variable.kind) == ("array", "PARM_DECL"):
                place = self.kernel.address(use)
                if not place or place[0] is array:
                    raise RefusalError(f"{use.name} on line {use.line} may reach {array.name}")

    def holding(self, lines: list[str]) -> list[str]:
        """A loop that makes no pass touches nothing, as before."""
        loads, stores = [], []
        for name, (element, *_) in self.held.items():
            place = element.expression
            if element.needs:
                found = f"{' '.join(element.needs)} return &{element.expression};"
                loads.append(f"auto *const {name}_at = [&] {{ {found} }}();")
                place = f"*{name}_at"
            loads.append(f"auto {name} = {place};")
            stores.append(f"{place} = {name};")
        start = self.source.between(*self.header[0])
        guarded = [f"if ({self.part(1)}) {{", *self.deeper([*loads, *lines, *stores]), "}"]
        return ["{", *self.deeper([f"{start};", *guarded]), "}"]


def restrict(kernel: Kernel, aliases: Aliases) -> dict[str, Edit]:
    """By parameter. With it, the compiler may move loads past stores."""
    source = kernel.source
    if not aliases.written or len(aliases.pointers) < 2:
        raise RefusalError("it writes no array beside another")
    for scope in kernel.scopes:
        for loop in scope.loops:
            for access in scope.accesses_of(loop):
                own = access.offset.names(Role.THREAD) or access.offset.names(Role.UNKNOWN)
                if not (own or access.is_read) and _stays(scope, loop, access):
                    raise RefusalError(f"other threads may share the element in {describe(access)}")
    # A compiler may take the mark to mean that no barrier changes what the array holds.
    exchanged = aliases.written if synchronisation(source, kernel.node) else {}
    edits, reasons = {}, []
    written_as = dict(
        zip(kernel.parameters, source.as_written(kernel.node).parameters, strict=False)
    )
    for pointer in aliases.pointers:
        spelt = written_as.get(pointer, pointer)
        name = source.token_at(spelt.end) - 1
        plain = pointer.type.category == "pointer" and source.spelt(name) == spelt.name
        if pointer.type.restrict or pointer in exchanged or not plain:
            continue
        try:
            aliases.require_own_name(pointer)
        except RefusalError as refusal:
            reasons.append(refusal)
            continue
        start = source.tokens[name].start
        edits[pointer.name] = Edit(start, start, "__restrict__ ")
    if not edits:
        raise reasons[0] if reasons else RefusalError("no pointer is left to mark __restrict__")
    return edits
