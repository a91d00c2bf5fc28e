"""Give each module a branch of the file, from which the file's importer makes a real module."""

import ast
import sys
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path

import jinja2

from cholkit.bundle.python.flags import rows_of
from cholkit.bundle.python.flat import marked
from cholkit.bundle.python.flatness import plain_imports
from cholkit.bundle.python.module import Import, Module
from cholkit.bundle.python.program import Program
from cholkit.bundle.text import Line, split
from cholkit.errors import Location, SourceError

# What the evaluator may import, and what cholkit's own commands do.
RESERVED = ("cholkit", "eval", "reference", "submission", "task", "utils")
DISPATCHER = "DISPATCHER"  # The tuner reads it from the built file.

_IMPORTER = Path(__file__).with_name("importer.py.j2")
_OWN = Location("the bundler")
_INDENT = " " * 4

_Edit = tuple[ast.stmt | ast.expr, str]


def lay_out_branches(program: Program, embedded: Collection[str]) -> list[list[Line]]:
    modules, variant = program.modules, program.manifest.variant
    tops = sorted({name.partition(".")[0] for name in program.by_name})
    reserved = {*RESERVED, *sys.stdlib_module_names, *program.manifest.packages}
    importer = jinja2.Template(_IMPORTER.read_text("utf-8"), trim_blocks=True).render(
        entry=program.entry.name,
        is_library=not variant.for_leaderboard,
        reserved=[top for top in tops if top in reserved],
        packages=[name for name, module in program.by_name.items() if module.found.folders],
        aliases={name: each.name for name, each in program.by_name.items() if name != each.name},
        postponed=[each.name for each in modules if each.postpones_annotations],
        embedded_modules=[each.name for each in modules if each.found.is_embedded],
        embedded=list(embedded),
        has_lookups=bool(program.lookups),
    )
    last = ["_import_entry()"]
    if not variant.for_leaderboard and "__all__" in program.entry.names.bound:
        last.append(f"__all__ = {list(variant.exports)!r}")
    return [
        [Line(line.text, _OWN) for line in split(importer, _OWN.path)],
        *(_branch(program, module) for module in modules if module is not program.entry),
        _branch(program, program.entry),
        [Line(text, _OWN) for text in last],
    ]


def _branch(program: Program, module: Module) -> list[Line]:
    whole = Location(module.path)
    texts: list[str | None] = [line.text for line in module.lines]
    for row in module.directive_rows:
        texts[row] = None
    edits = [*_imports(module), *_strings(module)]
    for node, text in sorted(edits, key=lambda e: (e[0].lineno, e[0].col_offset), reverse=True):
        rows = rows_of(node)
        start = module.column(node.lineno, node.col_offset)
        end = module.column(rows.stop, node.end_col_offset or 0)
        edited = (texts[rows.start] or "")[:start] + text + (texts[rows[-1]] or "")[end:]
        texts[rows.start : rows.stop] = [edited, *[None] * (len(rows) - 1)]
    lines = [Line(f"if _MODULE == {module.name!r}:", whole)]
    for row, (new, line) in enumerate(zip(texts, module.lines, strict=True)):
        if new is not None and row not in module.string_rows:
            new = _INDENT + new.lstrip("\f")  # A form feed would undo the indent.
        lines += [Line(each, line.origin) for each in (new.split("\n") if new is not None else ())]
    added = [*_dispatcher_import(program, module)] or ([] if module.tree.body else ["pass"])
    lines += [Line(_INDENT + text, whole) for text in added]
    return marked(module, "begin", lines) if module.has_code else lines


def _dispatcher_import(program: Program, module: Module) -> Iterator[str]:
    if module.is_entry and DISPATCHER not in module.names.bound:
        reached = list(program.starts)
        for each in reached:
            if DISPATCHER in each.names.bound:
                yield f"from {each.name} import {DISPATCHER}"
                return
            reached += [started for i in each.imports if i.is_top for started in i.starts]


def _imports(module: Module) -> Iterator[_Edit]:
    """An import stays as it is, unless a module has another name in the file."""
    plain = plain_imports(module)
    for statement, group in groupby(module.imports, lambda each: each.statement):
        imports = list(group)
        if imports[0].module == "__future__":  # Not allowed here. The importer puts it back.
            yield statement, "pass" + f"  # {ast.unparse(statement)}" * (statement in plain)
        elif any(_is_redirected(module, each) for each in imports):
            yield statement, "; ".join(_spelt_out(module, each) for each in imports)


def _is_redirected(module: Module, each: Import) -> bool:
    if each.source is None:
        return False
    is_misplaced = module.is_entry or module.package != module.found.package
    if is_misplaced and each.is_relative:
        return True
    given = each.submodule or each.source
    is_original = given.name.endswith("_original") and given.name != _written(each)
    # Python looks for a submodule under its package's `__name__`.
    is_renamed = each.source.is_entry or each.source.name != each.module
    return is_original or bool(each.submodule and is_renamed)


def _written(each: Import) -> str:
    return f"{each.module}.{each.attribute}" if each.submodule else each.module


def _spelt_out(module: Module, each: Import) -> str:
    given = each.submodule or each.source
    name = given.name if given else each.module
    if each.attribute and not each.submodule:
        return f"from {name} import {ast.unparse(each.alias)}"
    if each.attribute or each.alias.asname or "." not in each.module:
        return f"import {name} as {each.variable}"
    if name.endswith("_original") and name != each.module:
        cause = f"{each.module} is this file; to reach the original, give it a name with `as`"
        raise SourceError(module.locate(each.alias), cause)
    return f"import {each.module}"


def _strings(module: Module) -> Iterator[_Edit]:
    """Triton and its like dedent a function's text, which must work and leave its strings alone.

    So there a string of several lines becomes a literal for each line.
    """
    if not module.string_rows:
        return
    waiting: list[tuple[ast.AST, ast.FunctionDef | None]] = [(module.tree, None)]
    while waiting:
        node, function = waiting.pop()
        if not isinstance(node, ast.Constant | ast.JoinedStr):
            inner = node if isinstance(node, ast.FunctionDef) else function
            waiting += [(child, inner) for child in ast.iter_child_nodes(node)]
        elif function and (rows := module.string_rows.intersection(rows_of(node)[1:])):
            is_docstring = getattr(function.body[0], "value", None) is node
            margin = " " * function.col_offset + _INDENT
            texts = (module.lines[row].text for row in rows)
            fits = all(text.startswith(margin) or not text.strip() for text in texts)
            is_harmed = not fits or (function.decorator_list and not is_docstring)
            if is_harmed and not module.is_blanked(node):
                yield node, "(" + "\n".join(_literals(node) or ['""']) + ")"


def _literals(node: ast.expr) -> list[str]:
    if isinstance(node, ast.JoinedStr):
        return [literal for part in node.values for literal in _literals(part)]
    if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        return [repr(line) for line in node.value.splitlines(keepends=True)]
    return [ast.unparse(ast.JoinedStr([node]))]
