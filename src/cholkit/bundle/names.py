"""Check that the modules mean the same in one namespace as they do apart."""

import ast
import symtable
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from cholkit.bundle.modules import Module
from cholkit.bundle.text import join
from cholkit.errors import Location, SourceError

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Every module may bind these, since no other module reads them.
_UNSHARED = ("_", "__all__")


@dataclass(frozen=True)
class Binding:
    name: str
    meaning: str  # two modules may bind a name only with the same meaning
    where: Location


def check_names(modules: list[Module], embedded: str | None, provided: Collection[str]) -> None:
    """`provided` are the names that the template defines in place of the module `embedded`."""
    owners = {name: Binding(name, "embedded", Location("the template")) for name in provided}
    exports = {embedded: set(provided)}
    for module in modules:
        _check_links(module, exports)
        exports[module.name] = top_level_names(module)
        for binding in _own_bindings(module):
            first = owners.setdefault(binding.name, binding)
            if first.meaning != binding.meaning and binding.name not in _UNSHARED:
                raise SourceError(
                    binding.where,
                    f"`{binding.name}` is bound differently in {first.where}, and the bundle has "
                    "one namespace; rename one of them",
                )
    for module in modules:
        _check_captures(module, exports[module.name], owners)


def top_level_names(module: Module) -> set[str]:
    linked = {alias.name for node in module.links for alias in node.names}
    return linked | {binding.name for binding in _own_bindings(module)}


def _check_links(module: Module, exports: dict[str | None, set[str]]) -> None:
    for node, target in module.links.items():
        for alias in node.names:
            if alias.name not in exports[target]:
                raise SourceError(module.locate(node), f"{target} does not define `{alias.name}`")


def _check_captures(module: Module, bound: set[str], owners: dict[str, Binding]) -> None:
    """A builtin that one module uses must not be replaced by another module's name."""
    with warnings.catch_warnings(action="ignore"):
        table = symtable.symtable(join(module.lines) + "\n", module.path, "exec")
    captured = (set(_globals_read(table)) - bound) & owners.keys()
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Name) and node.id in captured:
            raise SourceError(
                module.locate(node),
                f"`{node.id}` is not bound in this module, but in the bundle it would mean the "
                f"one from {owners[node.id].where}; import it or rename that one",
            )


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_read(child)


def _own_bindings(module: Module) -> list[Binding]:
    """The module's top-level bindings, apart from those that it imports from the project."""
    found = [
        Binding(name, meaning or module.name, module.locate(statement))
        for statement in module.tree.body
        if statement not in module.links
        for name, meaning in _literal(statement) or _bound_by(statement)
    ]
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Global):
            found += [Binding(name, module.name, module.locate(node)) for name in node.names]
    # A name that takes several values in one module belongs to that module alone.
    meanings = {binding.name: binding.meaning for binding in found}
    varied = {binding.name for binding in found if binding.meaning != meanings[binding.name]}
    return [Binding(b.name, module.name, b.where) if b.name in varied else b for b in found]


def _literal(statement: ast.stmt) -> list[tuple[str, str | None]]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value)):
            return [(name, f"literal {value!r}")]
    return []


def _bound_by(node: ast.AST) -> Iterator[tuple[str, str | None]]:
    """Names that `node` binds in its scope, each with its meaning if modules can share it."""
    if isinstance(node, _SCOPES):
        yield node.name, None
        return
    match node:
        case ast.Import(names=aliases):
            for alias in aliases:
                target = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or target, f"import {target}"
        case ast.ImportFrom(module=source, names=aliases):
            for alias in aliases:
                yield alias.asname or alias.name, f"import {source}.{alias.name}"
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
            yield name, None
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            yield name, None
        case ast.MatchMapping(rest=str(name)):
            yield name, None
        case ast.comprehension(ifs=conditions):
            # The loop variable is local to the comprehension, but a `:=` in it is not.
            for condition in conditions:
                yield from _bound_by(condition)
            return
    for part in ast.iter_child_nodes(node):
        yield from _bound_by(part)
