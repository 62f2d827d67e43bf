"""What is done with a variable, or with the memory behind a pointer. In doubt, it is written."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from phasepoint.companions.optimize.tree import CASTS, IMPLICIT_CAST, LOOPS, Node

CACHED_LOADS = ("__ldg", "__ldca", "__ldcs")
_FORKS = ("IF_STMT", "SWITCH_STMT", "CONDITIONAL_OPERATOR")


def references(roots: Iterable[Node]) -> dict[str, list[Node]]:
    found = defaultdict(list)
    for root in roots:
        for node in root.find("DECL_REF_EXPR"):
            found[node.key].append(node)
    return found


def is_element(node: Node) -> bool:
    """`p[i]`, `*p` or `p->member`."""
    if node.kind == "MEMBER_REF_EXPR":
        return bool(node.children) and node.children[0].type.category == "pointer"
    return node.kind == "ARRAY_SUBSCRIPT_EXPR" or (node.kind, node.operator) == (
        "UNARY_OPERATOR",
        "*",
    )


def whole_place(place: Node) -> Node:
    """Climb over whatever still names the same storage, or a part of it."""
    while (parent := place.parent) and (
        parent.kind == "PAREN_EXPR"
        or (parent.kind == "MEMBER_REF_EXPR" and place.type.category == "record")
        or (parent.kind == "CONDITIONAL_OPERATOR" and place is not parent.children[0])
    ):
        place = parent
    return place


def is_only_read(place: Node) -> bool:
    """Clang wraps a read, and a binding to a const reference, in an implicit cast."""
    place = whole_place(place)
    parent = place.parent
    if parent is None or place.type.category == "array":
        return False
    if parent.kind in CASTS:
        return parent.type.spelling == "void"
    if place.type.const and parent.operator != "&":
        return True
    return parent.kind in (IMPLICIT_CAST, "CXX_UNARY_EXPR")


def assignment_to(place: Node) -> Node | None:
    """The `=`, `+=` or `++` that changes this place, if its own result goes unused."""
    place = whole_place(place)
    change = place.parent
    if not change or change.children[0] is not place:
        return None
    if change.kind != "COMPOUND_ASSIGNMENT_OPERATOR" and change.operator not in ("=", "++", "--"):
        return None
    return change if is_discarded(change) or is_only_read(change) else None


def is_discarded(expression: Node) -> bool:
    """Whether it stands as a statement."""
    parent = expression.parent
    if parent is None or parent.kind == "COMPOUND_STMT":
        return True
    if parent.operator == ",":
        return expression is parent.children[0] or is_discarded(parent)
    if parent.kind == "FOR_STMT":
        # A condition is always converted to bool, or is one.
        return expression.type.spelling != "bool"
    return parent.kind in ("IF_STMT", "WHILE_STMT") and expression is not parent.children[0]


def may_be_skipped(node: Node, outer: Node) -> bool:
    """Whether a branch, a short circuit or a loop within `outer` decides if the node runs."""
    for above in node.ancestors():
        if above is outer:
            break
        forks = above.kind in _FORKS or above.operator in ("&&", "||")
        if above.kind in (*LOOPS, "CXX_UNARY_EXPR") or (
            forks and not node.within(above.children[0])
        ):
            return True
    return False


def call_of(use: Node) -> Node | None:
    """The call or launch that this use of a function's name makes."""
    call = next((above for above in use.ancestors() if above.bare() is above), None)
    return call if call and call.kind == "CALL_EXPR" and call.children[0].bare() is use else None


def _receiver(call: Node, argument: Node, functions: Mapping[str, Node]) -> Node | None:
    """The pointer parameter that an argument is copied to."""
    function = functions.get(call.key) if call.kind == "CALL_EXPR" else None
    if not function or function.kind != "FUNCTION_DECL" or call.children[0].bare().key != call.key:
        return None
    parameter = dict(zip(call.arguments, function.parameters, strict=False)).get(argument)
    return parameter if parameter and parameter.type.category in ("pointer", "array") else None


def written_through(
    key: str, uses: dict[str, list[Node]], functions: Mapping[str, Node]
) -> Node | None:
    """A place where the memory behind this pointer may change, following its copies."""
    seen, pending = {key}, list(uses[key])
    while pending:
        pointer = pending.pop(0)
        user = pointer.parent
        assert user is not None
        if is_element(user):
            place = whole_place(user)
            if place.type.category == "array":
                pending.append(place)
            elif place.parent and place.parent.operator == "&":
                pending.append(place.parent)
            elif not is_only_read(user):
                return user
        elif copy := (
            user
            if user.kind == "VAR_DECL" and user.type.category == "pointer"
            else _receiver(user, pointer, functions)
        ):
            if copy.key not in seen:
                seen.add(copy.key)
                pending += uses[copy.key]
        elif user.type.category == "pointer" and (
            user.kind in ("PAREN_EXPR", IMPLICIT_CAST, "CONDITIONAL_OPERATOR", *CASTS)
            or user.operator in ("+", "-", "+=", "-=", "++", "--")
        ):
            if not is_discarded(user):
                pending.append(user)
        elif not (user.type.spelling == "bool" and user.kind != "CALL_EXPR") and (
            user.name not in CACHED_LOADS
        ):
            return user
    return None
