"""Rewrite a __device__ function in a copy that only one call uses.

What was proved holds for that call's arguments and guards. Other callers keep the original.
"""

from collections.abc import Iterable

from phasepoint.companions.optimize.edits import Edit, edited
from phasepoint.companions.optimize.kernel import Kernel
from phasepoint.companions.optimize.tree import Node, RefusalError, Source


def _name_token(source: Source, node: Node, name: str, stop: int) -> int:
    for index in range(source.token_at(node.start), stop):
        if source.spelt(index) == name and source.spelt(index - 1) != "(":
            return index
    raise RefusalError(f"{name} on line {node.line} comes from a macro")


class Copy:
    def __init__(self, scope: Kernel) -> None:
        assert scope.caller and scope.call
        source, call, name = scope.source, scope.call, scope.name
        self.scope, self.source, self.caller = scope, source, scope.caller.number
        self.function = function = source.as_written(scope.node)
        self.end = source.tokens[source.last_token(scope.body)].end
        first, brace = source.token_at(function.start), source.token_at(scope.body.start)
        self.defined = _name_token(source, function, name, brace)
        self.signature = source.tokens[first:brace]
        same = (node for node in source.declarations if node.key == function.key)
        self.prototype = next((node for node in same if not node.body), None)
        words = {token.text for token in self.signature}
        if self.prototype:
            start = source.token_at(self.prototype.start)
            self.declared = source.next_outside_brackets(start, ";")
            words |= {token.text for token in source.tokens[start : self.declared]}
        if (
            source.spelt(self.defined + 1) != "("
            or self.end != scope.body.end
            or source.spelt(self.defined - 1) == "::"
            or words & {"constexpr", "#", *(["="] if self.prototype else [])}
            or ("host" in scope.node.marks and "__host__" not in words)
            or any(source.file_at(n.start).forced for n in (function, self.prototype) if n)
        ):
            raise RefusalError(f"{name} is declared in a way that cannot be copied")
        if any(node.marks & {"static", "shared"} for node in scope.body.find("VAR_DECL")):
            raise RefusalError(f"{name} has a static or shared variable, which a copy would double")
        self.bracket = source.token_at(call.arguments[0].start) - 1 if call.arguments else 0
        self.called = _name_token(source, call, name, self.bracket + 1 if call.arguments else 0)
        if source.spelt(self.bracket) != "(":
            raise RefusalError(f"the call on line {call.line} comes from a macro")

    def passing(self, kind: str, variable: str) -> list[Edit]:
        """Hand the copy one of its caller's variables."""
        taken, given = (self.source.tokens[at].end for at in (self.defined + 1, self.bracket))
        return [
            Edit(taken, taken, f"{kind} {variable}, ", self.scope.number),
            Edit(given, given, f"{variable}, ", self.caller),
        ]

    def edits(self, inside: Iterable[Edit], suffix: str) -> list[Edit]:
        source, start = self.source, self.function.start
        name = f"pp_{self.scope.name}_{suffix}"
        # The copy runs only on the device, where a barrier is allowed.
        inside = [*inside, Edit(*source.tokens[self.defined][:2], name)]
        inside += [Edit(t.start, t.end, "") for t in self.signature if t.text == "__host__"]
        edits = [
            Edit(*source.tokens[self.called][:2], name, self.caller),
            Edit(
                self.end, self.end, f"\n\n{edited(source.text, start, self.end, inside).lstrip()}"
            ),
        ]
        if self.prototype:
            signature = edited(source.text, start, self.signature[-1].end, inside).lstrip()
            after = source.tokens[self.declared].end
            edits.append(Edit(after, after, f"\n{signature};"))
        return edits


def require_copies(scope: Kernel) -> None:
    for above, _ in scope.path_to(scope.body):
        if above.caller:
            Copy(above)


def with_copies(kernel: Kernel, edits: Iterable[Edit]) -> frozenset[Edit]:
    """Turn the edits within called functions into edits of the files themselves."""
    edits = set(edits)
    namesakes = {
        n.children[-1].start for n in kernel.source.definitions.values() if n.name == kernel.name
    }
    overload = f"_{kernel.body.start}" * (len(namesakes) > 1)
    for scope in reversed(kernel.scopes[1:]):
        if inside := {edit for edit in edits if edit.scope == scope.number}:
            edits -= inside
            edits.update(Copy(scope).edits(inside, f"in_{kernel.name}{overload}_{scope.number}"))
    return frozenset(edits)
