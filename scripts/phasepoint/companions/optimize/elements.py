"""The text of an array's element, where a rewrite must replace it and evaluate it elsewhere."""

from phasepoint.companions.optimize.edits import Edit
from phasepoint.companions.optimize.kernel import Access, Kernel
from phasepoint.companions.optimize.tree import Node, RefusalError
from phasepoint.companions.optimize.uses import whole_place


class Element:
    def __init__(self, kernel: Kernel, loop: Node, access: Access, member: str = "") -> None:
        self.kernel, self.loop, self.access = kernel, loop, access
        node, source = access.node, kernel.source
        subject = describe(access)
        # A reference would outlive the copy, or have its address taken.
        user = next(a for a in whole_place(node).ancestors() if a.bare() is a)
        if user.type.category == "reference" or (
            user.kind == "CALL_EXPR" and not user.marks and self._takes_references(user)
        ):
            raise RefusalError(f"{subject} may be bound to a reference")
        if kernel.has_effect(node):
            raise RefusalError(f"the index in {subject} may have a side effect")
        base, first, subscripts = node, source.token_at(node.start), 0
        stop = first + 1
        while base.kind == "ARRAY_SUBSCRIPT_EXPR" and source.spelt(stop) == "[":
            base, stop = base.children[0].bare(), source.next_outside_brackets(stop + 1, "]") + 1
            subscripts += 1
        tail = [".", member] if member else []
        spelt = [source.spelt(at) for at in (first, *range(stop, stop + len(tail)))]
        stop += len(tail)
        if base.kind != "DECL_REF_EXPR" or spelt != [base.name, *tail]:
            raise RefusalError(f"{subject} is not written as name[index], outside any macro")
        text = source.between(first, stop)
        if "//" in text or "#" in text:
            raise RefusalError(f"{subject} is interrupted by a comment or a directive")
        self.base, self.expression = base, " ".join(text.split())
        self.span = source.tokens[first].start, source.tokens[stop - 1].end
        self.needs = list(dict.fromkeys(self._locals(node)))
        """Declarations of the loop's own variables that the expression uses, in order."""
        self.type = f"decltype(pp_value({base.name}{'[0]' * subscripts}))"
        if kernel.variables[base.key].within(loop):
            self.type = node.type.spelling

    def replaced_by(self, text: str) -> Edit:
        return Edit(*self.span, text)

    def _takes_references(self, call: Node) -> bool:
        callees = [node for node in self.kernel.source.declarations if node.key == call.key]
        return any(p.type.category == "reference" for c in callees for p in c.find("PARM_DECL"))

    def _locals(self, expression: Node) -> list[str]:
        kernel, source = self.kernel, self.kernel.source
        declarations: list[str] = []
        for use in expression.find("DECL_REF_EXPR"):
            variable = kernel.variables.get(use.key)
            if not variable or not variable.within(self.loop.children[-1]):
                continue
            inside = {v.key for v in self.loop.find("VAR_DECL") if v.name == variable.name}
            inside |= {u.key for u in self.loop.find("DECL_REF_EXPR") if u.name == variable.name}
            value = variable.children[0] if variable.children else None
            first = source.token_at(value.start) if value else 0
            spelt = [source.spelt(first - 2), source.spelt(first - 1)]
            plain = spelt == [variable.name, "="] and len(inside) == 1 and not use.within(variable)
            if not value or not plain or kernel.has_effect(value) or kernel.changes(variable):
                raise RefusalError(f"its index needs {variable.name}, which cannot be copied")
            text = source.between(first, source.next_outside_brackets(first, ",", ";"))
            declarations += self._locals(value)
            generic = variable.type.category == "pointer" and "instance" in kernel.node.marks
            kind = "auto" if generic else variable.type.spelling
            declarations.append(f"{kind} {variable.name} = {text};")
        return declarations


def describe(access: Access) -> str:
    action = "read" if access.is_read else "update"
    return f"the {action} of {access.array.name} on line {access.node.line}"
