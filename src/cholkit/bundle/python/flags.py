"""Decide each `if` whose test the build knows, so that the file carries only what it can run.

The flags are constants of the file too. So an `if` that is left as it is still means the same.
"""

import ast
import re
from collections.abc import Iterator, Mapping

from cholkit.bundle.python.tokens import string_rows
from cholkit.bundle.text import Line, join

# Even where they never run, these change the meaning of the function around them.
_DECLARING = (ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)


def is_never_true(test: ast.expr, is_entry: bool) -> bool:
    """Whether `test` asks for a type checker, or for an imported module to be the script."""
    match test:
        case ast.BoolOp(op=ast.And(), values=[first, *_]):
            return is_never_true(first, is_entry)
        case ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"):
            return True
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]) if not is_entry:
            return any(_is_name_and_main(*pair) for pair in ((left, right), (right, left)))
    return False


def rows_of(node: ast.stmt | ast.expr) -> range:
    """Counted from 0, and with any decorators."""
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return range(first - 1, node.end_lineno or node.lineno)


def decide(
    lines: list[Line], tree: ast.Module, flags: Mapping[ast.alias, bool], is_entry: bool
) -> list[Line]:
    """Each such statement replaced by the branch that it takes. `flags` are the imported ones."""
    decided = list(_decided(tree, _constants(tree, flags) if flags else {}, lines, is_entry))
    if not decided:
        return lines
    in_string = string_rows(join(lines))
    texts: list[str | None] = [line.text for line in lines]
    # Inner statements go first, while their columns are still those of the tree.
    for statement, branch, is_alone in reversed(decided):
        kept = range(0)
        if branch:
            is_taken = branch is statement.body
            start = rows_of(branch[0]).start
            while is_taken and lines[start - 1].text.strip()[:1] in ("", "#"):
                start -= 1
            kept = range(start, rows_of(branch[-1]).stop)
        for row in rows_of(statement):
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


def blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements that are directly inside one."""
    for part in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        for field in ("body", "orelse", "finalbody"):
            if block := getattr(part, field, None):
                yield block


def _is_name_and_main(name: ast.expr, value: ast.expr) -> bool:
    return (getattr(name, "id", None), getattr(value, "value", None)) == ("__name__", "__main__")


def _dedented(text: str, old: int, new: int) -> str:
    return text[:new] + text[old:] if text[:old].isspace() else text


def _constants(tree: ast.Module, flags: Mapping[ast.alias, bool]) -> dict[str, bool]:
    """The flags that the module binds in no other way."""
    known = {alias.asname or alias.name: value for alias, value in flags.items()}
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=name, asname=other) if node not in flags:
                known.pop(other or name, None)
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
                known.pop(name, None)
    return known


def _decided(
    tree: ast.Module, known: Mapping[str, bool], lines: list[Line], is_entry: bool
) -> Iterator[tuple[ast.If, list[ast.stmt], bool]]:
    """Outer statements first: each, its branch, and whether its block has only such `if`s."""
    waiting = [tree.body]
    while waiting:
        block = waiting.pop()
        branches = [_branch(statement, known, is_entry) for statement in block]
        is_alone = block is not tree.body and None not in branches
        for statement, branch in zip(block, branches, strict=True):
            waiting += blocks(statement)
            if not isinstance(statement, ast.If) or branch is None:
                continue
            if _is_plain(statement, branch, lines, is_top=block is tree.body):
                yield statement, branch, is_alone


def _branch(node: ast.stmt, known: Mapping[str, bool], is_entry: bool) -> list[ast.stmt] | None:
    match node:
        case ast.If(test=ast.Name(id=name)) if name in known:
            return node.body if known[name] else node.orelse
        case ast.If(test=ast.UnaryOp(op=ast.Not(), operand=ast.Name(id=name))) if name in known:
            return node.orelse if known[name] else node.body
        case ast.If(test=test) if is_never_true(test, is_entry):
            return node.orelse
    return None


def _is_plain(statement: ast.If, branch: list[ast.stmt], lines: list[Line], is_top: bool) -> bool:
    """Whether it is no `elif`, and takes a branch that starts its own line."""
    for first in (statement, *branch[:1]):
        text = lines[first.lineno - 1].text
        if re.match(r"\s*elif\b", text) or text[: first.col_offset].strip():
            return False
    return is_top or not any(isinstance(node, _DECLARING) for node in ast.walk(statement))
