"""An existing single file as the parts of a project. The file is parsed, and never run.

It keeps its own calls of `load_inline`, so that torch adds to the texts and flags what it did.
"""

import ast
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from cholkit.bundle.directives import DIRECTIVE, DIRECTIVE_KEYS, directives
from cholkit.bundle.size import MAX_BYTES
from cholkit.bundle.syntax import check_syntax, deep_recursion, parse_python
from cholkit.bundle.text import join, read_lines
from cholkit.bundle.variant import ENTRY_POINT
from cholkit.errors import CholkitError, SourceError
from cholkit.formats.manifest import MAIN_EXTENSION
from cholkit.imported_names import ImportedNames
from cholkit.init.calls import OPTIONS, SOURCES, Call, Note, find_calls, keep_what_others_read
from cholkit.init.constants import Constants, Definition, NotConstant
from cholkit.init.cuda_files import FOLDER, CudaFiles
from cholkit.init.editor import Editor
from cholkit.terminal import escape_controls

ENTRY = "entry.py"

_EMBEDDED = "embedded"
_ROOTS = {"cuda_sources": ("kernel", ".cu"), "cpp_sources": ("bindings", ".cpp")}
_CPP = re.compile(r"\b__global__\b[^;{]*\(|^\s*#\s*include\s*[<\"]", re.MULTILINE)


@dataclass(frozen=True)
class Table:
    """An extension's part of submission.toml."""

    name: str
    values: dict[str, object]
    comments: list[str]  # Those of the Python that it replaces.


class ImportedEntry:
    def __init__(self, path: Path) -> None:
        if path.stat().st_size > MAX_BYTES:
            raise CholkitError(f"{path} has more than the leaderboard's {MAX_BYTES:,} bytes")
        lines = read_lines(path.parent, path)
        try:
            self._tree = parse_python(lines)
        except SourceError as error:
            check_syntax(lines)
            cause = "this Python is too old for it; run cholkit with 3.13"
            raise SourceError(error.location, f"{error.cause}: {cause}") from None
        self._editor = Editor(join(lines) + "\n")
        self._constants = Constants(self._tree)
        self.directives = self._take_directives()
        with deep_recursion(lines):
            calls = find_calls(self._tree, self._constants)
            aliases, texts, roots = self._choose(calls)
        self._calls = {call: roots[call] for call in calls if call.moved}
        self._imports: dict[tuple[str, str], str] = {}
        self.tables = self._rewrite(aliases)
        self.notes = sorted(self._notes(calls))
        self.files = {Path(FOLDER, name): text.encode() for name, text in texts.items()}
        self.files[Path(ENTRY)] = self._editor.result().encode()

    @property
    def packages(self) -> list[str]:
        """A single file can import only what the server has."""
        tops = ImportedNames(self._tree).packages - sys.stdlib_module_names
        return list(dict.fromkeys(["torch", "triton", "task", *sorted(tops)]))

    def _take_directives(self) -> dict[str, str]:
        """submission.toml has the board and the card from now on."""
        named: dict[str, str] = {}
        for line, comment in self._editor.comments.items():
            found = DIRECTIVE.match(comment)
            if found and found[2].lower() in DIRECTIVE_KEYS and self._editor.is_only_comment(line):
                named |= directives(comment.encode())
                self._editor.remove_lines(line, line)
        return named

    def _choose(
        self, calls: list[Call]
    ) -> tuple[dict[Definition, tuple[Call, str]], dict[str, str], dict[Call, dict[str, str]]]:
        """A call that stays holds back those that share its variables, so each starts this anew."""
        while True:
            aliases, files = keep_what_others_read(calls, self._constants), CudaFiles()
            roots: dict[Call, dict[str, str]] = {call: {} for call in calls}
            try:
                for call in calls:
                    for key in (key for key in SOURCES if key in call.moved):
                        if str(text := call.text(key)).strip():
                            roots[call][SOURCES[key]] = files.add(text, *_ROOTS[key])
            except NotConstant as error:
                call.keep(key, str(error))
            else:
                return aliases, files.texts, roots

    def _rewrite(self, aliases: dict[Definition, tuple[Call, str]]) -> list[Table]:
        tables, definitions = {}, set[Definition]()
        for number, (call, roots) in enumerate(self._calls.items(), 1):
            name = MAIN_EXTENSION if len(self._calls) == 1 else f"extension_{number}"
            comments = self._rewrite_call(call, name)
            own = {each for moved in call.moved.values() for each in moved.reads.values()}
            for definition in own - definitions:
                comments |= self._editor.comments_in(definition)
            definitions |= own
            options = {OPTIONS[key]: call.option(key) for key in OPTIONS if key in call.moved}
            values = {"load_inline": True, **roots, **options}
            tables[call] = Table(
                name, values, [escape_controls(comments[line]) for line in sorted(comments)]
            )
        for definition, (call, key) in aliases.items():
            assert definition.value
            self._editor.replace(definition.value, f'{self._lookup(tables[call].name)}["{key}"]')
        self._remove(definitions - aliases.keys())
        self._add_imports()
        return list(tables.values())

    def _rewrite_call(self, call: Call, name: str) -> dict[int, str]:
        """Returns the comments that are lost on the way."""
        editor, node = self._editor, call.node
        embedded = self._lookup(name)
        repeats = (ast.FunctionDef, ast.Lambda, ast.For, ast.While)
        if "extra_ldflags" in call.moved and any(
            isinstance(each, repeats) for each in self._constants.ancestors(node)
        ):
            # Torch appends to that list, and would build again at the next call.
            embedded = f"{self._imported('copy', 'deepcopy')}({embedded})"
        given = {each.value: editor.source(each) for each in node.keywords}
        kept = {
            value: given.get(value) or editor.source(value)
            for key, value in call.arguments.items()
            if key not in call.moved and key not in SOURCES
        }
        arguments = [*kept.values(), f"**{embedded}"]
        if node.lineno == node.end_lineno:
            inside = ", ".join(arguments)
        else:
            indent = editor.indentation(node.lineno)
            inside = "".join(f"\n{indent}    {each}," for each in arguments) + f"\n{indent}"
        editor.replace(node, f"{editor.source(node.func)}({inside})")
        staying = {line for value in kept for line in editor.comments_in(value)}
        return {
            line: text for line, text in editor.comments_in(node).items() if line not in staying
        }

    def _remove(self, definitions: set[Definition]) -> None:
        for definition in definitions:
            fields = ast.iter_fields(self._constants.parents[definition])
            [block] = (each for _, each in fields if isinstance(each, list) and definition in each)
            if definition is block[-1] and definitions.issuperset(block):
                self._editor.replace(definition, "pass")
            else:
                self._editor.remove(definition)

    def _lookup(self, extension: str) -> str:
        return f'{self._imported(_EMBEDDED, "EXTENSIONS")}["{extension}"]'

    def _imported(self, module: str, name: str) -> str:
        """What the entry calls it, which must not be a name of its own."""
        alias = name
        while self._constants.is_taken(alias):
            alias += "_"
        self._imports[module, name] = alias
        return alias

    def _add_imports(self) -> None:
        """Below the docstring and the imports that open the file."""
        line = 1
        for statement, following in zip(self._tree.body, self._tree.body[1:], strict=False):
            is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if not (is_text or isinstance(statement, ast.Import | ast.ImportFrom)):
                break
            if (end := statement.end_lineno or 0) < following.lineno:
                line = end + 1
        for (module, name), alias in self._imports.items():
            renamed = f" as {alias}" if alias != name else ""
            self._editor.insert_above(line, f"from {module} import {name}{renamed}\n")

    def _notes(self, calls: list[Call]) -> list[Note]:
        notes = [note for call in calls for note in call.notes]
        moved = [each for call in calls for each in call.moved.values()]
        gone: set[ast.AST] = {each for constant in moved for each in constant.reads.values()}
        gone |= {call.arguments[key] for call in calls for key in call.moved}
        if not self._constants.is_taken(ENTRY_POINT):
            cause = f"the build needs a `{ENTRY_POINT}`, even if the board calls other functions"
            notes.append((1, f"{cause}; define one in {ENTRY}"))
        strings = {}  # By statement, since an f-string is several.
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                around = [node, *self._constants.ancestors(node)]
                statement = next(each for each in around if isinstance(each, ast.stmt))
                is_docstring = isinstance(around[1], ast.Expr)
                if not is_docstring and gone.isdisjoint(around) and _CPP.search(node.value):
                    strings[statement] = statement.lineno
        cause = "this CUDA or C++ stays: no `load_inline` that could be moved takes it as it is"
        return notes + [(line, cause) for line in strings.values()]
