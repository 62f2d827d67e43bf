"""From a CUDA file to a `Source`. Only this module knows libclang."""

import ctypes
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from clang import cindex

from phasepoint.companions.optimize.tree import Node, Source, Token, Type
from phasepoint.host.toolchain import Tool, run_tool
from phasepoint.support.errors import InputError

MAX_BYTES = 4 * 2**20
PRELUDE = Path(__file__).with_name("prelude.h")
_FUNCTIONS = (
    "FUNCTION_DECL",
    "FUNCTION_TEMPLATE",
    "CXX_METHOD",
    "CONSTRUCTOR",
    "DESTRUCTOR",
    "CONVERSION_FUNCTION",
)
_SCOPES = (
    "NAMESPACE",
    "LINKAGE_SPEC",
    "UNEXPOSED_DECL",
    "STRUCT_DECL",
    "CLASS_DECL",
    "CLASS_TEMPLATE",
)
_HARMLESS_HEADER = re.compile(r"prelude|c?math.*|std_abs|stdlib|assert|stl_algobase|vector_\w+")
_ATTRIBUTES = {
    "CUDAGLOBAL_ATTR": "kernel",
    "CUDADEVICE_ATTR": "device",
    "CUDASHARED_ATTR": "shared",
}
# In the order of CXBinaryOperatorKind and CXUnaryOperatorKind, which start at 1.
_BINARY = (
    "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,"
)
_UNARY = "? ++ -- ++ -- & * + - ~ ! real imag extension await"
_INTEGERS = re.compile(r"BOOL|U?(SHORT|INT|LONG|LONGLONG)|[US]?CHAR.*|ENUM")
_CATEGORIES = {
    **dict.fromkeys(("FLOAT", "DOUBLE"), "floating"),
    **dict.fromkeys(("CONSTANTARRAY", "INCOMPLETEARRAY"), "array"),
    **dict.fromkeys(("LVALUEREFERENCE", "RVALUEREFERENCE"), "reference"),
    "POINTER": "pointer",
    "RECORD": "record",
}


@cache
def _library() -> Any:
    """With the functions that libclang 18 has and its Python binding lacks."""
    library = cindex.conf.lib
    for name, argument, result in (
        ("clang_getCursorBinaryOperatorKind", cindex.Cursor, ctypes.c_int),
        ("clang_getCursorUnaryOperatorKind", cindex.Cursor, ctypes.c_int),
        ("clang_Cursor_hasVarDeclGlobalStorage", cindex.Cursor, ctypes.c_int),
        ("clang_Cursor_getVarDeclInitializer", cindex.Cursor, cindex.Cursor),
        ("clang_getUnqualifiedType", cindex.Type, cindex.Type),
        ("clang_Cursor_Evaluate", cindex.Cursor, ctypes.c_void_p),
        ("clang_EvalResult_getKind", ctypes.c_void_p, ctypes.c_int),
        ("clang_EvalResult_getAsLongLong", ctypes.c_void_p, ctypes.c_longlong),
        ("clang_EvalResult_dispose", ctypes.c_void_p, None),
    ):
        function = getattr(library, name)
        function.argtypes, function.restype = [argument], result
    library.clang_Cursor_getVarDeclInitializer.errcheck = cindex.Cursor.from_result
    library.clang_getUnqualifiedType.errcheck = cindex.Type.from_result
    return library


def _kind(item: Any) -> str:
    try:
        return str(item.kind.name)
    except ValueError:  # one that is newer than the binding
        return "OTHER"


def _type(written: Any) -> Type:
    real = written.get_canonical()
    kind = _kind(real)
    category = "integer" if _INTEGERS.fullmatch(kind) else _CATEGORIES.get(kind, "other")
    if category == "other":
        return Type(real.spelling, category, 0)
    spelling = _library().clang_getUnqualifiedType(real).spelling
    pointee_size = max(real.get_pointee().get_size(), 0) if category == "pointer" else 0
    qualifiers = (
        real.is_const_qualified(),
        real.is_volatile_qualified(),
        real.is_restrict_qualified(),
    )
    return Type(spelling, category, max(real.get_size(), 0), *qualifiers, pointee_size)


def _constant(cursor: Any) -> int | None:
    library = _library()
    if not (result := library.clang_Cursor_Evaluate(cursor)):
        return None
    is_integer = library.clang_EvalResult_getKind(result) == 1
    value = library.clang_EvalResult_getAsLongLong(result) if is_integer else None
    library.clang_EvalResult_dispose(result)
    return value


def _key(declaration: Any) -> str:
    if _kind(declaration) in _FUNCTIONS:
        return str(declaration.get_usr())
    first = declaration.canonical
    return f"{first.spelling}@{first.location.offset}#{first.hash}"


def _declared_in(scope: Any) -> Iterator[Any]:
    for cursor in scope.get_children():
        if cursor.location.file and not cursor.location.is_in_system_header:
            if _kind(cursor) in _SCOPES:
                yield from _declared_in(cursor)
            elif _kind(cursor) in (*_FUNCTIONS, "VAR_DECL"):
                yield cursor


class _Converter:
    def __init__(self, main_file: str) -> None:
        self.main_file = main_file
        self.called: dict[str, Any] = {}

    def _marks(self, cursor: Any, kind: str) -> set[str]:
        marks = {_ATTRIBUTES.get(_kind(child), "") for child in cursor.get_children()}
        if cursor.location.file and cursor.location.file.name == self.main_file:
            marks.add("main_file")
        if kind == "VAR_DECL":
            if _library().clang_Cursor_hasVarDeclGlobalStorage(cursor) == 1:
                marks.add("static")
        elif cursor.linkage != cindex.LinkageKind.EXTERNAL:
            marks.add("static")
        return marks | {"template"} if kind == "FUNCTION_TEMPLATE" else marks

    def _note_call(self, callee: Any) -> set[str]:
        if callee.is_default_method():
            return {"harmless"}
        place = callee.location
        if place.is_in_system_header or not place.file:
            harmless = not place.file or _HARMLESS_HEADER.fullmatch(Path(place.file.name).stem)
            return {"harmless"} if harmless else set()
        if definition := callee.get_definition():
            self.called[_key(callee)] = definition
        return set()

    def convert(self, cursor: Any, parent: Node | None = None) -> Node:
        kind, extent, library = _kind(cursor), cursor.extent, _library()
        place = extent.start.offset, extent.end.offset, extent.start.line
        node = Node(
            kind, cursor.spelling if "LITERAL" not in kind else "", _type(cursor.type), *place
        )
        node.parent = parent
        if kind in ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR"):
            node.operator = _BINARY.split()[library.clang_getCursorBinaryOperatorKind(cursor)]
        elif kind == "UNARY_OPERATOR":
            node.operator = _UNARY.split()[library.clang_getCursorUnaryOperatorKind(cursor)]
        elif kind in ("VAR_DECL", "PARM_DECL", *_FUNCTIONS):
            node.key, node.marks = _key(cursor), frozenset(self._marks(cursor, kind))
            if kind in _FUNCTIONS and cursor.location.file:
                node.file = os.path.normpath(cursor.location.file.name)
        elif kind in ("DECL_REF_EXPR", "CALL_EXPR") and (target := cursor.referenced):
            node.key = _key(target)
            if kind == "CALL_EXPR" and _kind(target) in _FUNCTIONS:
                node.marks = frozenset(self._note_call(target))
        if node.type.category == "integer" and not kind.endswith("_DECL"):
            node.constant = _constant(cursor)
        if kind == "VAR_DECL":
            children = filter(None, [library.clang_Cursor_getVarDeclInitializer(cursor)])
        else:
            children = filter(
                lambda child: not _kind(child).endswith(("_REF", "_ATTR")), cursor.get_children()
            )
        node.children = [self.convert(child, node) for child in children]
        return node


def _cuda_headers(named: str | None) -> Path:
    nvcc = shutil.which("nvcc")
    usual = [os.environ.get("CUDA_HOME"), nvcc and Path(nvcc).resolve().parent.parent]
    folders = [named] if named else [str(f) for f in (*usual, "/usr/local/cuda") if f]
    for folder in folders:
        try:
            return Tool("nvcc", [folder], {}).find_cuda("include/cuda_runtime.h").parent
        except InputError:
            continue
    raise InputError(
        f"found no include/cuda_runtime.h under {' or '.join(folders)}. "
        "Name the CUDA toolkit's folder at the end of the command: -- --cuda-path=FOLDER"
    )


def _arguments(flags: Sequence[str]) -> list[str]:
    """CO-Optimizer's --cuda-* flags choose the toolkit and the architecture; the rest pass on."""
    cuda = dict(flag.partition("=")[::2] for flag in flags if flag.startswith("--cuda-"))
    architecture = re.sub(r"\D", "", cuda.get("--cuda-gpu-arch", "")) or "90"
    headers = _cuda_headers(cuda.get("--cuda-path"))
    # The wheel has no stddef.h of its own.
    builtin = run_tool([os.environ.get("CXX") or "g++", "-print-file-name=include"]).strip()
    return [
        *("-xcuda", "--cuda-host-only", "-nocudainc", "-nocudalib", "-std=c++17"),
        *("-w", "-ferror-limit=0", f"-DPHASEPOINT_ARCHITECTURE={architecture}0"),
        *("-isystem", str(headers), "-isystem", str(headers / "cccl"), "-idirafter", builtin),
        *("-include", str(PRELUDE)),
        *(flag for flag in flags if not flag.startswith("--cuda-")),
    ]


def _errors(unit: Any, cursors: dict[Node, Any]) -> dict[Node, str]:
    """An error in a function spoils only that function. Any other may change what names mean."""
    errors: dict[Node, str] = {}
    for problem in unit.diagnostics:
        place = problem.location
        fatal = problem.severity == cindex.Diagnostic.Fatal
        if problem.severity < cindex.Diagnostic.Error or (place.is_in_system_header and not fatal):
            continue
        file = place.file.name if place.file else "the flags"
        holders = [
            node
            for node, cursor in cursors.items()
            if cursor.location.file.name == file and node.start <= place.offset <= node.end
        ]
        if fatal or not holders or holders[0].kind == "VAR_DECL":
            raise InputError(
                f"{file}, line {place.line}: {problem.spelling}. Give the build's -I and -D "
                "flags at the end of the command, after --."
            )
        for node in holders:
            errors.setdefault(node, f"line {place.line} cannot be parsed ({problem.spelling})")
    return errors


def parse(path: Path, flags: Sequence[str]) -> Source:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is over 4 MiB. Move the kernels to a file of their own.")
    content = path.read_bytes()
    if b"\0" in content:
        raise InputError(f"{path}: is not a source file in UTF-8.")
    try:
        unit = cindex.Index.create().parse(str(path), _arguments(flags))
    except cindex.TranslationUnitLoadError as error:
        raise InputError(f"{path}: clang rejects the flags {' '.join(flags)}.") from error
    converter = _Converter(unit.spelling)
    try:
        cursors = {converter.convert(cursor): cursor for cursor in _declared_in(unit.cursor)}
        converted = {node.key for node in cursors}
        while instantiated := sorted(converter.called.keys() - converted):
            converted.update(instantiated)
            for key in instantiated:
                cursors[converter.convert(converter.called[key])] = converter.called[key]
    except RecursionError:
        raise InputError(f"{path}: has an expression nested hundreds deep. Split it.") from None
    text = content.decode("latin-1")
    spans = (
        (token.extent.start.offset, token.extent.end.offset)
        for token in unit.get_tokens(extent=unit.get_extent(unit.spelling, (0, len(content))))
        if token.kind != cindex.TokenKind.COMMENT
    )
    tokens = [Token(start, end, text[start:end]) for start, end in spans]
    return Source(path, text, tokens, list(cursors), _errors(unit, cursors))
