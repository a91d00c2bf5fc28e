"""Decide each `if FLAG:` of a module, so that the file carries only what it can run.

The flags are constants of the file too. So an `if` that is left as it is still means the same.
"""

import ast
from collections.abc import Iterator, Mapping

from cholkit.bundle.text import Line, join

# Even where they never run, these change the meaning of the function around them.
_DECLARING = (ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)


def apply_flags(lines: list[Line], flags: Mapping[str, bool], embedded: str | None) -> list[Line]:
    """A module's lines, with each such statement replaced by the branch that it takes."""
    text = join(lines)
    if not any(name in text for name in flags):
        return lines
    try:
        tree = ast.parse(text)
    except SyntaxError:  # The bundler's own parser reports it, or knows a newer Python.
        return lines
    known = {name: flags[name] for name in _constants(tree, embedded) & flags.keys()}
    strings = (node for node in ast.walk(tree) if isinstance(node, ast.Constant | ast.JoinedStr))
    in_string = {row for node in strings for row in _rows(node)[1:]}

    texts: list[str | None] = [line.text for line in lines]
    # Inner statements go first, while their columns are still those of the tree.
    for statement, is_taken, is_alone in reversed(list(_decided(tree, known, lines))):
        branch = statement.body if is_taken else statement.orelse
        kept = range(0)
        if branch:
            start = _rows(statement.test).stop if is_taken else _rows(branch[0]).start
            kept = range(start, _rows(branch[-1]).stop)
        for row in _rows(statement):
            if row not in kept or (old := texts[row]) is None:
                texts[row] = None
            elif row not in in_string:
                texts[row] = _dedented(old, branch[0].col_offset, statement.col_offset)
        if is_alone and not branch:
            first = statement.lineno - 1
            texts[first] = lines[first].text[: statement.col_offset] + "pass"
    return [
        Line(new, line.origin) for new, line in zip(texts, lines, strict=True) if new is not None
    ]


def _dedented(text: str, old: int, new: int) -> str:
    return text[:new] + text[old:] if text[:old].isspace() else text


def _rows(node: ast.stmt | ast.expr) -> range:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return range(first - 1, node.end_lineno or node.lineno)


def _constants(tree: ast.Module, embedded: str | None) -> set[str]:
    """The names that the module imports from the embedded one, and binds in no other way."""
    imports = [s for s in tree.body if isinstance(s, ast.ImportFrom) and s.module == embedded]
    aliases = [alias for statement in imports for alias in statement.names if not alias.asname]
    names = {alias.name for alias in aliases}
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=name, asname=other) if node not in aliases:
                names.discard(other or name)
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
                names.discard(name)
    return names


def _decided(
    tree: ast.Module, known: Mapping[str, bool], lines: list[Line]
) -> Iterator[tuple[ast.If, bool, bool]]:
    """Outer statements first: each, its test's value, and whether its block has only such `if`s."""
    for parent in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(parent, field, None)
            if not isinstance(block, list):
                continue
            for statement in block:
                if (value := _value(statement, known)) is not None and _is_plain(statement, lines):
                    is_alone = all(_value(other, known) is not None for other in block)
                    yield statement, value, is_alone and parent is not tree


def _value(statement: ast.AST, known: Mapping[str, bool]) -> bool | None:
    match statement:
        case ast.If(test=ast.Name(id=name)):
            return known.get(name)
        case ast.If(test=ast.UnaryOp(op=ast.Not(), operand=ast.Name(id=name))) if name in known:
            return not known[name]
    return None


def _is_plain(statement: ast.If, lines: list[Line]) -> bool:
    """Whether it is an `if` with at most an `else`, whose branches start their own lines."""
    firsts = [statement, statement.body[0], *statement.orelse[:1]]
    texts = [lines[each.lineno - 1].text for each in firsts]
    if any(text.lstrip().startswith("elif") for text in texts):
        return False
    if any(text[: each.col_offset].strip() for text, each in zip(texts, firsts, strict=True)):
        return False
    return not any(isinstance(node, _DECLARING) for node in ast.walk(statement))
