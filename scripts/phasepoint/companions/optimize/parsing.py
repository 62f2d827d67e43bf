"""From a CUDA file to a `Source`. Only this module knows libclang."""

import ctypes
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from clang import cindex

from phasepoint.companions.optimize.tree import File, Node, Source, Token, Type
from phasepoint.host.toolchain import Tool, run_tool
from phasepoint.support.errors import InputError

MAX_BYTES = 4 * 2**20
MAX_BYTES_WITH_HEADERS = 16 * 2**20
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
# What INFINITY, NAN and the like expand to.
_HARMLESS_BUILTIN = re.compile(r"__builtin_(inf|nan|huge_val|is[a-z]+$|expect)")
# As Visual Studio formats a launch. nvcc accepts it, and clang does not.
_SPACED_LAUNCH = re.compile(rb"<< <([^;]*?)>> >")
_ATTRIBUTES = {
    "CUDAGLOBAL_ATTR": "kernel",
    "CUDADEVICE_ATTR": "device",
    "CUDAHOST_ATTR": "host",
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


def _is_users(cursor: Any) -> bool:
    return not cursor.location.is_in_system_header and bool(cursor.location.file)


def _declared_in(cursors: Iterable[Any]) -> Iterator[Any]:
    for cursor in cursors:
        if _kind(cursor) in _SCOPES:
            yield from _declared_in(filter(_is_users, cursor.get_children()))
        elif _kind(cursor) in (*_FUNCTIONS, "VAR_DECL"):
            yield cursor


def _shown(path: Path) -> Path:
    """From the current folder, if it is below it, so that `patch -p0` takes it."""
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path


def _read_files(unit: Any, outermost: Sequence[Any]) -> tuple[dict[str, File], str]:
    """The files that are not the system's, by clang's names, and their text end to end."""
    files: dict[str, File] = {}
    by_path: dict[Path, File] = {}
    text = ""
    for name in dict.fromkeys([unit.spelling, *(c.location.file.name for c in outermost)]):
        if (real := Path(name).resolve()) not in by_path:
            if len(text) + real.stat().st_size > MAX_BYTES_WITH_HEADERS:
                raise InputError(
                    f"{unit.spelling}: is over 16 MiB with its headers. "
                    "Name the folders of other people's headers with -isystem."
                )
            content = real.read_bytes().decode("latin-1")
            path = _shown(real) if files else Path(name)
            by_path[real] = File(path, len(text), len(text) + len(content))
            text += content + "\n"
        files[name] = by_path[real]
    for cursor in outermost:
        file, extent = files[cursor.location.file.name], cursor.extent
        start, end = file.start + extent.start.offset, file.start + extent.end.offset
        if _kind(cursor) == "INCLUSION_DIRECTIVE":
            if included := by_path.get(Path(cursor.get_included_file().name).resolve()):
                file.includes.append((start, end, included))
        elif not _kind(cursor).startswith("MACRO"):
            file.outermost.append(start)
    forced = [i.include.name for i in unit.get_includes() if not i.location.file]
    pending = [files[name] for name in forced if name in files]
    while pending:
        if not (file := pending.pop()).forced:
            file.forced = True
            pending += [included for _, _, included in file.includes]
    return files, text


def _member_marks(member: Any) -> Iterator[str]:
    if _type(member.type).category == "reference":
        yield "reference"
    elif _kind(member) == "FIELD_DECL" and not member.is_bitfield():
        owner = member.semantic_parent
        if _kind(owner) != "UNION_DECL" and not owner.is_anonymous():
            yield "apart"


class _Converter:
    def __init__(self, files: Mapping[str, File]) -> None:
        self.files = files
        self.called: dict[str, Any] = {}

    def _marks(self, cursor: Any, kind: str) -> set[str]:
        marks = {_ATTRIBUTES.get(_kind(child), "") for child in cursor.get_children()}
        if kind == "FUNCTION_DECL" and cursor.get_num_template_arguments() > 0:
            marks.add("instance")
        if kind == "VAR_DECL":
            if _library().clang_Cursor_hasVarDeclGlobalStorage(cursor) == 1:
                marks.add("static")
        elif kind != "PARM_DECL" and cursor.linkage != cindex.LinkageKind.EXTERNAL:
            marks.add("static")
        return marks | {"template"} if kind == "FUNCTION_TEMPLATE" else marks

    def _note_call(self, callee: Any) -> set[str]:
        if callee.is_default_method() or _HARMLESS_BUILTIN.match(callee.spelling):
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
        first = extent.start
        file = self.files.get(first.file.name) if first.file else None
        base = file.start if file else 0
        place = base + first.offset, base + extent.end.offset, first.line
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
            if kind in _FUNCTIONS and file:
                node.file = str(file.path)
        elif kind in ("DECL_REF_EXPR", "CALL_EXPR") and (target := cursor.referenced):
            node.key = _key(target)
            if _kind(target) in _FUNCTIONS:
                node.marks = frozenset(self._note_call(target))
        elif kind == "MEMBER_REF_EXPR" and (target := cursor.referenced):
            node.marks = frozenset(_member_marks(target))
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


def _unreadable(problem: Any) -> InputError:
    place = problem.location
    return InputError(
        f"{place.file.name if place.file else 'the flags'}, line {place.line}: {problem.spelling}. "
        "Give the build's -I and -D flags at the end of the command, after --."
    )


def _errors(unit: Any, roots: Sequence[Node], files: Mapping[str, File]) -> dict[Node, str]:
    """An error in a function spoils only that function. Any other may change what names mean."""
    errors: dict[Node, str] = {}
    for problem in unit.diagnostics:
        place = problem.location
        if problem.severity < cindex.Diagnostic.Error or place.is_in_system_header:
            continue
        file = files.get(place.file.name) if place.file else None
        offset = file.start + place.offset if file else -1
        holders = [node for node in roots if node.start <= offset <= node.end]
        if not holders or holders[0].kind == "VAR_DECL":
            raise _unreadable(problem)
        for node in holders:
            errors.setdefault(node, f"line {place.line} cannot be parsed ({problem.spelling})")
    for root in roots:
        for start, _, included in (place for file in files.values() for place in file.includes):
            if root.start < start < root.end:
                errors.setdefault(root, f"{root.name} has a part of its body in {included.path}")
    return errors


def parse(path: Path, flags: Sequence[str]) -> Source:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is over 4 MiB. Move the kernels to a file of their own.")
    content = path.read_bytes()
    if b"\0" in content:
        raise InputError(f"{path}: is not a source file in UTF-8.")
    try:
        with_directives = cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
        joined = [(str(path), _SPACED_LAUNCH.sub(rb"<<< \1>>> ", content))]
        unit = cindex.Index.create().parse(str(path), _arguments(flags), joined, with_directives)
    except cindex.TranslationUnitLoadError as error:
        raise InputError(f"{path}: clang rejects the flags {' '.join(flags)}.") from error
    if fatal := [p for p in unit.diagnostics if p.severity == cindex.Diagnostic.Fatal]:
        raise _unreadable(fatal[0])
    outermost = list(filter(_is_users, unit.cursor.get_children()))
    files, text = _read_files(unit, outermost)
    converter = _Converter(files)
    try:
        roots = [converter.convert(cursor) for cursor in _declared_in(outermost)]
        converted = {node.key for node in roots if node.body}
        while instantiated := sorted(converter.called.keys() - converted):
            converted.update(instantiated)
            roots += [converter.convert(converter.called[key]) for key in instantiated]
    except RecursionError:
        raise InputError(f"{path}: has an expression nested hundreds deep. Split it.") from None
    tokens = []
    names = {file: name for name, file in files.items()}
    for file, name in names.items():
        for token in unit.get_tokens(extent=unit.get_extent(name, (0, file.end - file.start))):
            if token.kind != cindex.TokenKind.COMMENT:
                extent = token.extent
                start, end = file.start + extent.start.offset, file.start + extent.end.offset
                tokens.append(Token(start, end, text[start:end]))
    return Source(list(names), text, tokens, roots, _errors(unit, roots, files))
