"""One module: its text, its imports, and the global names that it uses."""

import ast
import dis
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import resolve_name
from types import CodeType

from cholkit.bundle.directives import DIRECTIVE
from cholkit.bundle.python.finder import Finder, Found
from cholkit.bundle.python.flags import blocks, decide, is_never_true, rows_of
from cholkit.bundle.python.tokens import string_rows, without_new_syntax
from cholkit.bundle.sources import SUPPLIED_MODULES
from cholkit.bundle.syntax import check_syntax, compile_python, parse_python
from cholkit.bundle.text import Line, join
from cholkit.errors import Location, SourceError

_CATCH_IMPORT_ERROR = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


@dataclass(eq=False)
class Import:
    """One of the names that an import statement lists."""

    statement: ast.Import | ast.ImportFrom
    alias: ast.alias
    module: str  # absolute, unless it is relative and must fail
    is_top: bool  # directly in the module's body
    is_guarded: bool  # the program goes on if it fails
    is_ours: bool = False  # The rest is only for those.
    # It fails if it has no source.
    source: "Module | None" = None
    submodule: "Module | None" = None  # as in `from package import submodule`
    starts: "list[Module]" = field(default_factory=list)  # those that no earlier import runs
    is_circular: bool = False

    @property
    def attribute(self) -> str | None:
        return self.alias.name if isinstance(self.statement, ast.ImportFrom) else None

    @property
    def is_relative(self) -> bool:
        return isinstance(self.statement, ast.ImportFrom) and self.statement.level > 0

    @property
    def variable(self) -> str:
        return self.alias.asname or self.alias.name.partition(".")[0]


@dataclass
class Names:
    """Global variables, each with the numbers of the lines that bind it or of one that reads it."""

    bound: dict[str, list[int]] = field(default_factory=dict)
    read: dict[str, int] = field(default_factory=dict)
    bound_later: set[str] = field(default_factory=set)  # by a function
    assigned_attributes: set[str] = field(default_factory=set)


class Module:
    def __init__(self, finder: Finder, found: Found, package: str, is_optional: bool) -> None:
        """`package` is where the file lies, which for a replacement may not be where it is used."""
        self.found, self.name, self.package = found, found.name, package
        self.is_optional = is_optional  # its first import may fail
        self.is_entry = found.path == finder.manifest.entry
        self.is_supplied = found.path in SUPPLIED_MODULES.values()
        self.path = finder.sources.name(found.path) if found.path else found.name
        self.new_syntax: Location | None = None  # what the running Python could not parse
        lines = finder.sources.read(found.path) if found.path else []
        finder.sources.size.add(self.path, len(join(lines).encode()))
        self._parse(lines)
        flags = {
            each.alias: finder.sources.flags[each.alias.name]
            for each in self.imports
            if each.is_top and each.attribute in finder.sources.flags
            if (source := finder.find(each.module)) and source.is_embedded
        }
        may_decide = flags or re.search("TYPE_CHECKING|__main__", self.text)
        if may_decide and (kept := decide(lines, self.tree, flags, self.is_entry)) is not lines:
            self._parse(kept)

    def locate(self, place: ast.stmt | ast.expr | ast.alias | int) -> Location:
        return self.lines[(place if isinstance(place, int) else place.lineno) - 1].origin

    def column(self, line: int, offset: int) -> int:
        """In characters, where the tree counts bytes."""
        return len(self._parsed[line - 1].text.encode()[:offset].decode())

    def is_blanked(self, node: ast.expr) -> bool:
        """Whether the tree may lack some of the node's text, for the sake of `new_syntax`."""
        return any(self._parsed[row] != self.lines[row] for row in rows_of(node))

    def mentions(self, pattern: str) -> bool:
        """A quick test that can save a walk of the tree."""
        return not self.is_supplied and bool(re.search(pattern, self.text))

    @property
    def has_code(self) -> bool:
        return len(self.tree.body) > (ast.get_docstring(self.tree) is not None)

    @property
    def postpones_annotations(self) -> bool:
        return any((e.module, e.attribute) == ("__future__", "annotations") for e in self.imports)

    @functools.cached_property
    def string_rows(self) -> set[int]:
        return string_rows(self.text)

    @functools.cached_property
    def directive_rows(self) -> list[int]:
        rows = (row for row, line in enumerate(self.lines) if DIRECTIVE.match(line.text))
        return [row for row in rows if row not in self.string_rows]

    @functools.cached_property
    def names(self) -> Names:
        """From the bytecode, so that the scopes are the compiler's."""
        names, top = Names(), compile_python(self.tree, self.lines)
        waiting = [top]
        while waiting:
            code = waiting.pop()
            waiting += [each for each in code.co_consts if isinstance(each, CodeType)]
            for step in dis.get_instructions(code):
                name, line = step.argval, (step.positions and step.positions.lineno) or 1
                action, _, scope = step.opname.partition("_")
                if step.opname == "STORE_ATTR":
                    names.assigned_attributes.add(name)
                elif action == "LOAD" and scope in ("NAME", "GLOBAL", "FROM_DICT_OR_GLOBALS"):
                    names.read.setdefault(name, line)
                elif action in ("STORE", "DELETE") and (
                    scope == "GLOBAL" or (scope == "NAME" and code is top)
                ):
                    names.bound.setdefault(name, []).append(line)
                    names.bound_later.update([] if code is top else [name])
        return names

    def _parse(self, lines: list[Line]) -> None:
        self.lines = self._parsed = lines
        self.text = join(lines)
        try:
            self.tree = parse_python(lines) if lines else ast.Module([], [])
        except SourceError as error:
            check_syntax(lines)
            rows = without_new_syntax(self.text).split("\n")
            self._parsed = [Line(row, line.origin) for row, line in zip(rows, lines, strict=True)]
            self.tree, self.new_syntax = parse_python(self._parsed), error.location
        self.imports = list(self._imports()) if "import" in self.text else []

    def _imports(self) -> Iterator[Import]:
        waiting = [(each, True, False) for each in reversed(self.tree.body)]
        while waiting:
            node, is_top, is_guarded = waiting.pop()
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = self._absolute(node, alias, is_guarded)
                    yield Import(node, alias, name, is_top, is_guarded)
            for block in reversed(list(blocks(node))):
                is_body = block is getattr(node, "body", None)
                if is_body and isinstance(node, ast.If) and is_never_true(node.test, self.is_entry):
                    continue
                catches = is_guarded or (is_body and _catches_import_error(node))
                waiting += [(each, False, catches) for each in reversed(block)]

    def _absolute(self, node: ast.Import | ast.ImportFrom, alias: ast.alias, may_fail: bool) -> str:
        if isinstance(node, ast.Import):
            return alias.name
        written = "." * node.level + (node.module or "")
        try:
            return resolve_name(written, self.package)
        except ImportError:
            if may_fail or self.is_optional:
                return written
            cause = "this relative import reaches above its top package"
            raise SourceError(self.locate(node), cause) from None


def last_name(node: ast.AST | None) -> str:
    """The `c` of `a.b.c`, or nothing if the node is not a name."""
    return getattr(node, "id", None) or getattr(node, "attr", None) or ""


def _catches_import_error(node: ast.stmt) -> bool:
    caught: list[ast.expr | None] = []
    for handler in getattr(node, "handlers", ()):
        caught += getattr(handler.type, "elts", [handler.type])
    for call in (item.context_expr for item in getattr(node, "items", ())):
        if isinstance(call, ast.Call) and last_name(call.func) == "suppress":
            caught += call.args
    return any(kind is None or last_name(kind) in _CATCH_IMPORT_ERROR for kind in caught)
