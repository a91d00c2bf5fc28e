"""Cut the modules' text into one block of imports and one section a module."""

import ast
import sys
from collections import defaultdict
from itertools import pairwise

from cholkit.bundle.modules import Module
from cholkit.bundle.text import Line
from cholkit.errors import Location, SourceError

Import = ast.Import | ast.ImportFrom


def section(module: Module) -> list[Line]:
    """The module between begin and end marks, less its imports. Empty if it holds no code."""
    docstring = _docstring(module)
    cut = [*docstring, *module.links, *_opening_imports(module)]
    if len(cut) == len(module.tree.body):
        return []
    _check_cuts(module, cut)
    dropped = {row for node in cut for row in range(node.lineno, _last_line(node) + 1)}
    code = [line for line in module.lines if line.origin.line not in dropped]
    whole = Location(module.path)
    return [
        Line(f"# ---- begin {module.path} ----", whole),
        *(line for node in docstring for line in _as_comments(module, node)),
        Line("", whole),
        *code,
        Line("", whole),
        Line(f"# ---- end {module.path} ----", whole),
    ]


def import_block(modules: list[Module]) -> list[Line]:
    """The modules' outside imports, merged and sorted into the usual groups."""
    # (group, is a `from` import, module, the statement up to its names) -> name -> first use
    statements: dict[tuple[int, bool, str, str], dict[str, Location]] = defaultdict(dict)
    for module in modules:
        for node in _opening_imports(module):
            for alias in node.names:
                if isinstance(node, ast.ImportFrom):
                    source = node.module or ""
                    key = (_group(source), True, source, f"from {source} import ")
                else:
                    key = (_group(alias.name), False, ast.unparse(alias), "import ")
                where = Location(module.path, alias.lineno)
                statements[key].setdefault(ast.unparse(alias), where)

    block: list[Line] = []
    previous = None
    for (group, is_from, _, opening), names in sorted(statements.items()):
        where = next(iter(names.values()))
        if previous not in (None, group):
            block.append(Line("", where))
        previous = group
        if is_from:
            # A name a line keeps each one's origin. Black joins the lines again.
            block.append(Line(f"{opening}(", where))
            *others, last = sorted(names)
            block += [Line(f"    {name},", names[name]) for name in others]
            block.append(Line(f"    {last})", names[last]))
        else:
            block.append(Line(opening + next(iter(names)), where))
    return block


def check_not_a_script(module: Module) -> None:
    """The server runs the bundle as a script, which would start every module's main block."""
    for node in module.tree.body:
        if isinstance(node, ast.If) and "__name__ == '__main__'" in ast.unparse(node.test):
            cause = "only the entry module may have a `__main__` block: it would run in the bundle"
            raise SourceError(module.locate(node), cause)


def _group(name: str) -> int:
    if name == "__future__":
        return 0
    return 1 if name.partition(".")[0] in sys.stdlib_module_names else 2


def _docstring(module: Module) -> list[ast.stmt]:
    return [] if ast.get_docstring(module.tree) is None else module.tree.body[:1]


def _opening_imports(module: Module) -> list[Import]:
    """Outside imports ahead of any code. A later one may depend on that code, so it stays."""
    found = []
    for node in module.tree.body[len(_docstring(module)) :]:
        if not isinstance(node, Import):
            break
        if node not in module.links:
            found.append(node)
    return found


def _check_cuts(module: Module, cut: list[ast.stmt]) -> None:
    for first, second in pairwise(module.tree.body):
        if _last_line(first) == second.lineno and (first in cut) != (second in cut):
            cause = "the bundle drops one statement of this line; give each a line of its own"
            raise SourceError(module.locate(second), cause)


def _as_comments(module: Module, docstring: ast.stmt) -> list[Line]:
    raw = ast.get_docstring(module.tree, clean=False) or ""
    first = docstring.lineno + raw[: len(raw) - len(raw.lstrip())].count("\n")
    rows = (ast.get_docstring(module.tree) or "").splitlines()
    return [
        Line(f"# {row}".rstrip(), Location(module.path, min(number, _last_line(docstring))))
        for number, row in enumerate(rows, first)
    ]


def _last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno
