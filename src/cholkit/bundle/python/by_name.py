"""The modules that a program may ask for by name, as with `import_module`."""

import ast
import re
from collections.abc import Iterable, Iterator

from cholkit.bundle.python.module import Module, last_name

_LOOKUPS = ("import_module", "__import__", "find_spec")
_FIELD = re.compile(r"\{[^{}]*\}|%[sd]")
_ANY = "*"


def lookups(module: Module) -> Iterator[tuple[ast.expr, str | None]]:
    """Each use of such a function, with the module's name if that is written out."""
    if not module.mentions("|".join(_LOOKUPS)):
        return
    functions = {*_LOOKUPS, *(e.variable for e in module.imports if e.attribute in _LOOKUPS)}
    written = {}
    for node in ast.walk(module.tree):  # A call comes before its function.
        match node:
            case ast.Call(args=[ast.Constant(value=str(name))], keywords=[]):
                written[node.func] = name
            case ast.Name() | ast.Attribute() if last_name(node) in functions:
                yield node, written.get(node)


def spellings(module: Module) -> set[str]:
    """The module's strings that could be a module's name, with `*` for each computed part."""
    nodes = ast.walk(module.tree) if not module.is_supplied else ()
    found = {_spelling(node, module) for node in nodes}
    found |= {module.package + each for each in found if each.startswith(".")}
    return {each.lstrip(".") for each in found if re.fullmatch(r"[.*]*\w[\w.*]*", each)}


def matching(names: Iterable[str], spelt: set[str]) -> list[str]:
    """The names that a spelling gives, whole or as their last part, in any case."""
    exact = {each.lower() for each in spelt}
    loose = (re.sub(r"\*+", ".*", each.replace(".", r"\.")) for each in exact if _ANY in each)
    pattern = re.compile("|".join(loose))
    forms = {name: (name.lower(), name.lower().rpartition(".")[2]) for name in names}
    return [n for n, both in forms.items() if any(f in exact or pattern.fullmatch(f) for f in both)]


def _spelling(node: ast.AST, module: Module, depth: int = 8) -> str:
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value=str(text)) if _ANY not in text:
            return _FIELD.sub(_ANY, text)
        case ast.Name(id="__name__" | "__package__" as name):
            return module.name if name == "__name__" else module.package
        case ast.JoinedStr(values=values):
            parts = [
                each.value if isinstance(each, ast.FormattedValue) else each for each in values
            ]
        case ast.BinOp(left=left, op=ast.Add(), right=right) if depth:
            parts = [left, right]
    return "".join(_spelling(part, module, depth - 1) for part in parts) or _ANY
