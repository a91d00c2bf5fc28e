"""Put the modules' code in the order in which Python would run it.

A module goes where its first import is, which cuts the importer in two if code comes before that.
No import moves past code, so only those ahead of all code gather at the top of the file.
"""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from cholkit.bundle.python import helpers
from cholkit.bundle.python.graph import Module
from cholkit.bundle.python.imports import OutsideImport, import_block, import_lines
from cholkit.bundle.python.outline import Import, Statement
from cholkit.bundle.python.rewrite import Rewriter
from cholkit.bundle.python.symbols import Symbol
from cholkit.bundle.text import Line
from cholkit.errors import Location

_INDENT = " " * 4
_OWN = Location("the bundler")


def lay_out(rewriter: Rewriter) -> tuple[list[Line], list[list[Line]]]:
    """The imports for the top of the file, and the sections that follow them."""
    layout, graph = _Layout(rewriter), rewriter.graph
    if rewriter.postpones_annotations:
        layout.hoisted.append(OutsideImport("__future__", "annotations", _OWN, True))
    for module in graph.root.runs:
        if module in graph.root.starts:
            layout.add(module)
        layout.sections += [[Line(call, _OWN)] for call in rewriter.call(module)]
    support = _support(rewriter)
    return import_block(layout.hoisted), [*([support] if support else []), *layout.sections]


@dataclass
class _Section:
    """The part of a module that has not been written yet."""

    module: Module
    rows: list[str | None]
    lines: list[Line] = field(default_factory=list)
    has_code: bool = False
    is_continued: bool = False

    @property
    def indent(self) -> str:
        return _INDENT if self.module.is_deferred else ""

    def add_code(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self.lines.append(Line(self.indent + line.text, line.origin))
            self.has_code = True

    def add_rows(self, rows: range) -> None:
        outline = self.module.outline
        for row in rows:
            if (text := self.rows[row]) is not None and row not in outline.directive_rows:
                indent = "" if row in outline.string_rows else self.indent
                self.lines += [Line(indent + t, self.module.locate(row)) for t in text.split("\n")]


class _Layout:
    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter, self.graph = rewriter, rewriter.graph
        self.hoisted: list[OutsideImport] = []
        self.sections: list[list[Line]] = []
        self._done: set[OutsideImport] = set()
        self._code_has_run = False

    def add(self, module: Module) -> None:
        if not module.outline.has_code:
            return
        section, row = _Section(module, self.rewriter.rows(module)), 0
        for statement in module.outline.statements:
            if not statement.is_import:
                for imported in self._started_by(statement):
                    self._start(imported, section)
            section.add_rows(range(row, statement.rows.start))
            row = statement.rows.stop
            if statement.is_docstring:
                section.lines += _as_comments(module, statement, section.indent)
            elif statement.is_import:
                self._add_imports(statement, section)
            elif not statement.is_dead:
                section.add_rows(statement.rows)
                section.has_code = True
                self._code_has_run |= not module.is_deferred
        section.add_rows(range(row, len(section.rows)))
        self._write(section)

    def _started_by(self, statement: Statement) -> Iterator[Module]:
        links = (self.graph.links.get(each) for line in statement.imports for each in line.imports)
        return (module for link in links if link for module in link.starts)

    def _start(self, module: Module, importer: _Section) -> None:
        if module.outline.has_code and not importer.module.is_deferred:
            self._write(importer)
        self.add(module)

    def _add_imports(self, statement: Statement, section: _Section) -> None:
        module, links = section.module, self.graph.links
        for is_ours, imports in groupby(statement.imports[0].imports, links.__contains__):
            if is_ours:
                for each in imports:
                    self._add_own_import(each, section)
            else:
                steps = (step for each in imports for step in self.rewriter.outside(module, each))
                section.add_code(import_lines([s for s in steps if self._stays(s, module)]))

    def _add_own_import(self, each: Import, section: _Section) -> None:
        module, link = section.module, self.graph.links[each]

        def run(statements: list[str]) -> None:
            section.add_code(Line(text, module.locate(each.row)) for text in statements)
            self._code_has_run |= bool(statements) and not module.is_deferred

        for imported in link.runs:
            if imported in link.starts:
                self._start(imported, section)
            run(self.rewriter.call(imported))
        run(self.rewriter.binding(module, each))

    def _stays(self, step: OutsideImport, module: Module) -> bool:
        """Whether the import is needed in its place. If not, it has been done or is hoisted."""
        if step.is_repeatable and step in self._done:
            return False
        if module.is_deferred:
            return True
        self._done.add(step)
        self._code_has_run |= not step.is_repeatable
        if not self._code_has_run:
            self.hoisted.append(step)
        return self._code_has_run

    def _write(self, section: _Section) -> None:
        """Comments with no code yet wait for the module's next section."""
        module = section.module
        if not (section.has_code or module.is_deferred):
            return
        whole = Location(module.path)
        lines = self._as_function(section, whole) if module.is_deferred else section.lines
        verb = "resume" if section.is_continued else "begin"
        opening, closing = (Line(f"# ---- {w} {whole} ----", whole) for w in (verb, "end"))
        self.sections.append([opening, *lines, Line("", whole), closing])
        section.lines, section.has_code, section.is_continued = [], False, True

    def _as_function(self, section: _Section, whole: Location) -> list[Line]:
        module, names = section.module, self.rewriter.names
        meanings = (names.symbols.meaning(module, name) for name in module.outline.bindings)
        variables = sorted({names.of[each] for each in meanings if isinstance(each, Symbol)})
        header = [
            f"@{self.rewriter.helper(helpers.RUN_ONCE)}",
            f"def {names.runners[module]}():",
            *(f"{_INDENT}global {', '.join(group)}" for group in _in_groups(variables)),
            *([] if variables or section.has_code else [f"{_INDENT}pass"]),
        ]
        return [*(Line(text, whole) for text in header), *section.lines]


def _in_groups(names: list[str]) -> list[list[str]]:
    """Black cannot break a `global` statement."""
    return [names[start : start + 5] for start in range(0, len(names), 5)]


def _as_comments(module: Module, docstring: Statement, indent: str) -> list[Line]:
    raw = module.outline.docstring or ""
    first = docstring.rows.start + raw[: len(raw) - len(raw.lstrip())].count("\n")
    return [
        Line(f"{indent}# {text}".rstrip(), module.locate(min(row, docstring.rows[-1])))
        for row, text in enumerate(inspect.cleandoc(raw).splitlines(), first)
    ]


def _support(rewriter: Rewriter) -> list[Line]:
    """What the sections count on: helpers, modules that are used as values, and first values."""
    names, objects = rewriter.names, []
    for module in names.symbols.objects:
        members = {name: names.of[each] for name, each in names.symbols.members(module).items()}
        call = f"{rewriter.helper(helpers.MODULE)}({module.name!r}, {members!r})"
        if names.symbols.needs_writable(members):
            call = f"{rewriter.helper(helpers.WRITABLE)}({call})"
        objects.append(f"{names.of[module]} = {call}")
    texts = [text for name, text in helpers.HELPERS.items() if name in rewriter.helpers]
    values = [text for each in names.graph.modules.values() for text in rewriter.prologue(each)]
    return [Line(row, _OWN) for text in (*texts, *objects, *values) for row in text.split("\n")]
