"""Write the modules into one namespace, in the order in which Python would run their code.

A module goes where its first import is, which cuts the importer in two if code comes before that.
No import moves past code, so only those ahead of all code gather at the top of the file.
"""

import ast
import inspect
import sys
from dataclasses import dataclass, field
from itertools import groupby

from cholkit.bundle.python.flags import rows_of
from cholkit.bundle.python.flatness import is_export_list, plain_imports, steady_imports
from cholkit.bundle.python.module import Import, Module
from cholkit.bundle.python.program import Program
from cholkit.bundle.text import Line
from cholkit.errors import Location


@dataclass(frozen=True)
class _Outside:
    """An import from outside the project."""

    source: str  # the module after `from`, if any
    name: str  # with any `as`
    origin: Location = field(compare=False)

    @property
    def package(self) -> str:
        return (self.source or self.name).split()[0].partition(".")[0]


def lay_out_flat(program: Program) -> tuple[list[Line], list[list[Line]]]:
    """The imports for the top of the file, and the sections that follow them."""
    layout = _Layout(program.manifest.variant.for_leaderboard)
    for module in program.starts:
        layout.add(module)
    return _import_block(layout.hoisted), layout.sections


class _Layout:
    def __init__(self, keeps_export_list: bool) -> None:
        self.hoisted: list[_Outside] = []
        self.sections: list[list[Line]] = []
        self._keeps_export_list = keeps_export_list
        self._done: set[_Outside] = set()
        self._code_has_run = False

    def add(self, module: Module) -> None:
        if not module.has_code:
            return
        body, steady, plain = module.tree.body, steady_imports(module), plain_imports(module)
        imports = {s: list(group) for s, group in groupby(module.imports, lambda e: e.statement)}
        lines: list[Line] = []
        row, verb, has_code = 0, "begin", False

        def take(stop: int) -> None:
            rows = (each for each in range(row, stop) if each not in module.directive_rows)
            lines.extend(module.lines[each] for each in rows)

        def write() -> None:
            """Comments with no code yet wait for the module's next section."""
            nonlocal verb, has_code
            if has_code:
                self.sections.append(marked(module, verb, lines))
                verb, has_code = "resume", False
                lines.clear()

        for index, statement in enumerate(body):
            rows = rows_of(statement)
            is_alone = rows.start >= row and all(
                s.lineno > rows.stop for s in body[index + 1 : index + 2]
            )
            take(rows.start)
            row = max(row, rows.start)
            if statement in plain:
                steps = []
                for each in imports[statement]:
                    for started in each.starts:
                        if started.has_code:
                            write()
                        self.add(started)
                    if not each.is_ours and (step := self._in_place(module, each, steady)):
                        steps.append(step)
                lines += _import_lines(steps)
                has_code |= bool(steps)
            elif is_alone and index == 0 and ast.get_docstring(module.tree) is not None:
                lines += _as_comments(module, rows)
            elif not (is_alone and self._drops(module, statement)):
                take(rows.stop)
                has_code = self._code_has_run = True
            row = rows.stop
        take(len(module.lines))
        write()

    def _drops(self, module: Module, statement: ast.stmt) -> bool:
        """The file has one `__all__`: the entry's, or for a library the frame's."""
        is_kept = (module.is_entry and self._keeps_export_list) or "__all__" in module.names.read
        return is_export_list(statement) and not is_kept

    def _in_place(self, module: Module, each: Import, steady: dict[str, Import]) -> _Outside | None:
        """Nothing if the import has been done, or goes to the top of the file."""
        source = each.module if each.attribute else ""
        step = _Outside(source, ast.unparse(each.alias), module.locate(each.alias))
        if each.variable not in steady:
            self._code_has_run = True
            self._done -= self._done if each.attribute == "*" else set()
        elif step in self._done:
            return None
        else:
            self._done.add(step)
        if self._code_has_run and source != "__future__":
            return step
        self.hoisted.append(step)
        return None


def marked(module: Module, verb: str, lines: list[Line]) -> list[Line]:
    whole = Location(module.path)
    opening, closing = (Line(f"# ---- {word} {whole} ----", whole) for word in (verb, "end"))
    return [opening, *lines, Line("", whole), closing]


def _as_comments(module: Module, rows: range) -> list[Line]:
    raw = ast.get_docstring(module.tree, clean=False) or ""
    first = rows.start + raw[: len(raw) - len(raw.lstrip())].count("\n")
    return [
        Line(f"# {text}".rstrip(), module.lines[min(row, rows[-1])].origin)
        for row, text in enumerate(inspect.cleandoc(raw).splitlines(), first)
    ]


def _import_lines(imports: list[_Outside]) -> list[Line]:
    """The imports in their order. Neighbours from one module share a statement."""
    lines = []
    for source, neighbours in groupby(imports, lambda each: each.source):
        *others, last = group = list(neighbours)
        if not source or not others:
            opening = f"from {source} import" if source else "import"
            lines += [Line(f"{opening} {each.name}", each.origin) for each in group]
        else:
            # A name a line keeps each one's origin. Black joins the lines again.
            lines.append(Line(f"from {source} import (", others[0].origin))
            lines += [Line(f"    {each.name},", each.origin) for each in others]
            lines.append(Line(f"    {last.name})", last.origin))
    return lines


def _import_block(imports: list[_Outside]) -> list[Line]:
    """The usual groups. Only the standard library is sorted: other packages may mind the order."""
    future = [each for each in imports if each.package == "__future__"]
    others = [each for each in imports if each.package not in sys.stdlib_module_names]
    standard = sorted({*imports} - {*future, *others}, key=lambda each: (each.source, each.name))
    block: list[Line] = []
    for group in filter(None, (future, standard, others)):
        block += [*([Line("", group[0].origin)] if block else []), *_import_lines(group)]
    return block
