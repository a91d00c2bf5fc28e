"""The strings, and lists of strings, that a module fixes before it runs."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from cholkit.bundle.size import MAX_BYTES

Definition = ast.Assign | ast.AnnAssign

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (ast.Module, ast.ClassDef, *_FUNCTIONS)
_REFLECTION = ("globals", "locals", "vars", "eval", "exec")
_MAX_STEPS = 10_000  # Sums of names can double in length with each line.


class Piece(NamedTuple):
    """One literal, and the variable nearest to it."""

    text: str
    variable: str | None


class Text(NamedTuple):
    pieces: list[Piece]

    def __str__(self) -> str:
        return "".join(piece.text for piece in self.pieces)


class Constant(NamedTuple):
    value: Text | list[Text]
    reads: dict[ast.Name, Definition]  # The variables that gave it.


class NotConstant(Exception):
    """Its message says why."""


class Constants:
    """It errs towards `NotConstant`: a name that an inner scope binds too counts as rebound."""

    def __init__(self, tree: ast.Module) -> None:
        self.parents = {kid: node for node in ast.walk(tree) for kid in ast.iter_child_nodes(node)}
        self._bindings: dict[str, list[ast.AST]] = defaultdict(list)
        self._loads: dict[str, list[ast.Name]] = defaultdict(list)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._loads[node.id].append(node)
            for name in _bound_by(node):
                self._bindings[name].append(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def is_taken(self, name: str) -> bool:
        return bool(self._bindings[name] or self._loads[name])

    def uses(self, definition: Definition) -> list[ast.Name]:
        scope = self._scopes(definition)[0]
        return [use for use in self._loads[variable(definition)] if scope in self.ancestors(use)]

    def evaluate(self, node: ast.expr) -> Constant:
        reads: dict[ast.Name, Definition] = {}
        steps = size = 0

        def value(node: ast.expr | None, name: str | None) -> Text | list[Text]:
            nonlocal steps, size
            if (steps := steps + 1) > _MAX_STEPS or size > MAX_BYTES:
                raise NotConstant("is too large")
            match node:
                case ast.Constant(str(text)) | ast.JoinedStr([ast.Constant(str(text))]):
                    size += len(text)
                    return Text([Piece(text, name)])
                case ast.Name():
                    reads[node] = self._definition(node)
                    return value(reads[node].value, node.id)
                case ast.List(elements) | ast.Tuple(elements):
                    items = [value(element, None) for element in elements]
                    if len(texts := [t for t in items if isinstance(t, Text)]) == len(items):
                        return texts
                case ast.BinOp(left, ast.Add(), right):
                    first, second = value(left, None), value(right, None)
                    if isinstance(first, Text) and isinstance(second, Text):
                        return Text(first.pieces + second.pieces)
                    if isinstance(first, list) and isinstance(second, list):
                        return first + second
            raise NotConstant("is computed when the entry runs")

        return Constant(value(node, None), reads)

    def _scopes(self, node: ast.AST) -> list[ast.AST]:
        return [each for each in self.ancestors(node) if isinstance(each, _SCOPES)]

    def _definition(self, use: ast.Name) -> Definition:
        for name in _REFLECTION:
            if self._loads[name]:
                raise NotConstant(f"reads `{use.id}`, which the entry's `{name}` could reach")
        for scope in (scopes := self._scopes(use)):
            if bindings := [each for each in self._bindings[use.id] if scope in self._scopes(each)]:
                break
        else:
            raise NotConstant(f"reads `{use.id}`, which the entry does not assign")
        found = self.parents[bindings[0]]
        if (
            len(bindings) == 1
            and isinstance(found, Definition)
            and variable(found)
            and self._scopes(found)[0] is scope
            and not isinstance(scope, ast.ClassDef)
            # A function's body may run after what follows it.
            and (scope is not scopes[0] or _end(found) <= (use.lineno, use.col_offset))
            and not any(_end(found) < _end(star) for star in self._bindings["*"])
        ):
            return found
        raise NotConstant(f"reads `{use.id}`, which does not come from one plain assignment")


def variable(definition: Definition) -> str:
    """Empty unless it assigns to one name."""
    match definition:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    return ""


def _end(node: ast.AST) -> tuple[int, int]:
    return vars(node)["end_lineno"], vars(node)["end_col_offset"]


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return [name]
        case ast.alias(name, asname):
            return [asname or name.partition(".")[0]]
        case ast.Global(names) | ast.Nonlocal(names):
            return names
    # Definitions, handlers and patterns.
    return [own for key in ("name", "rest") if isinstance(own := getattr(node, key, None), str)]
