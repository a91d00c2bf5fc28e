"""Whether one namespace means the same as separate modules.

It does if the modules take only plain names from one another, at their top level; if each global
name means one thing in all of them; and if nothing looks at a namespace.
"""

import ast
import builtins
from collections.abc import Collection, Iterator
from itertools import pairwise

from cholkit.bundle.python.flags import rows_of
from cholkit.bundle.python.module import Import, Module, last_name
from cholkit.bundle.python.program import Program
from cholkit.errors import Location

Obstacle = tuple[Location, str]

_READ_OWN_SCOPE = {"globals", "locals", "vars", "dir"}  # when called with no argument
_RUN_TEXT = {"eval", "exec"}
_REFLECTION = {
    *("__module__", "__globals__", "f_globals", "_getframe", "currentframe", "getmodule"),
    *("pickle", "pkgutil", "runpy"),
}


def why_not_flat(program: Program, embedded: Collection[str]) -> Obstacle | None:
    """The first thing that could tell the difference."""
    return next(_obstacles(program, embedded), None)


def plain_imports(module: Module) -> set[ast.Import | ast.ImportFrom]:
    """The import statements that have top-level lines to themselves."""
    body = module.tree.body
    crowded = {s for a, b in pairwise(body) if b.lineno - 1 in rows_of(a) for s in (a, b)}
    return {each.statement for each in module.imports if each.is_top} - crowded


def steady_imports(module: Module) -> dict[str, Import]:
    """The variables that only plain imports bind, and always to the same thing."""
    plain, groups = plain_imports(module), dict[str, list[Import]]()
    for each in module.imports:
        if each.statement in plain:
            groups.setdefault(each.variable, []).append(each)
    return {
        name: group[0]
        for name, group in groups.items()
        if len(group) == len(module.names.bound.get(name, ()))
        and len(set(map(full_name, group))) == 1
    }


def is_export_list(statement: ast.stmt) -> bool:
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    return isinstance(statement, ast.Assign | ast.AnnAssign) and (
        [getattr(each, "id", None) for each in targets] == ["__all__"]
    )


def _obstacles(program: Program, embedded: Collection[str]) -> Iterator[Obstacle]:
    yield from ((where, "this looks a module up by its name") for where in program.lookups)
    modules = [each for each in program.modules if each.has_code]
    for module in modules:
        yield from _imports(module, is_alone=len(modules) == 1)
        if line := module.names.read.get("__doc__") or module.names.read.get("__package__"):
            yield module.locate(line), "this reads what the module knows of itself"
        if len(modules) > 1:
            yield from _reflection(module)
    yield from _annotations(modules)
    yield from _clashes(program, embedded)


def _imports(module: Module, is_alone: bool) -> Iterator[Obstacle]:
    plain = plain_imports(module)
    for each in module.imports:
        where = module.locate(each.alias)
        if each.attribute == "*" and (each.source or not is_alone):
            yield where, "this is a star import"
        elif each.module == "__future__" and each.statement not in plain:
            yield where, "this import does not stand alone"
        elif each.source is None:
            if each.is_ours:
                yield where, "this import of the project fails"
        elif each.statement not in plain:
            yield where, "this import of the project does not stand alone at the top level"
        elif each.attribute is None or each.submodule:
            yield where, "this imports a module, and not a name from it"
        elif each.variable != each.attribute:
            yield where, "this import gives a second name"
        elif each.is_circular:
            yield where, "this import is circular"
        elif each.attribute in each.source.names.bound_later:
            yield where, f"{each.source.path} may bind `{each.attribute}` again after this import"
        elif not (each.source.found.is_embedded or each.attribute in each.source.names.bound):
            yield where, f"{each.source.path} does not bind `{each.attribute}` itself"


def _reflection(module: Module) -> Iterator[Obstacle]:
    if module.new_syntax:
        yield module.new_syntax, "this Python is too old to look into this syntax"
    if module.is_supplied:  # They are written to work in any namespace.
        return
    harmless: set[ast.AST] = set()
    for statement in module.tree.body:
        if is_export_list(statement) and "__all__" not in module.names.read:
            harmless.update(ast.walk(statement))
        elif isinstance(statement, ast.FunctionDef) and statement.name.startswith("__"):
            yield module.locate(statement), f"`{statement.name}` belongs to one module"
    for node in ast.walk(module.tree):  # A call comes before its function.
        name = last_name(node)
        match node:
            case ast.Call(func=function, args=[_, *_]) if last_name(function) in _READ_OWN_SCOPE:
                harmless.add(function)
            case ast.Name(id="__name__") if module.is_entry:
                pass
            case ast.Name() if node not in harmless:
                is_builtin = name in _READ_OWN_SCOPE | _RUN_TEXT and name in module.names.read
                is_global = name in module.names.read or name in module.names.bound
                if is_builtin or (is_global and name[:2] == name[-2:] == "__"):
                    yield module.locate(node), f"`{name}` belongs to one module"
            case ast.Attribute(value=owner, attr="modules") if last_name(owner) == "sys":
                yield module.locate(node), "`sys.modules` shows the modules"
            case ast.Attribute(attr=word) | ast.Constant(value=str(word)) if word in _REFLECTION:
                yield module.locate(node), f"`{word}` shows the modules"
    for each in module.imports:
        if {each.module, each.attribute} & _REFLECTION or full_name(each) == "sys.modules":
            yield module.locate(each.alias), f"`{full_name(each)}` shows the modules"


def _annotations(modules: list[Module]) -> Iterator[Obstacle]:
    """The `__future__` import holds for a whole file."""
    if first := next((each for each in modules if each.postpones_annotations), None):
        for module in (each for each in modules if not each.postpones_annotations):
            for node in ast.walk(module.tree):
                if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
                    yield module.locate(
                        hint
                    ), f"{first.path} postpones annotations, and this doesn't"


def _clashes(program: Program, embedded: Collection[str]) -> Iterator[Obstacle]:
    # What each name means: a module's own variable, or something from outside.
    meanings: dict[str, tuple[Module | str, Location | str]]
    meanings = dict.fromkeys(embedded, ("", "the bundler"))
    binders: dict[str, Module | None] = dict.fromkeys(embedded)  # the first of each name
    patched = {name for module in program.modules for name in module.names.assigned_attributes}
    for module in program.modules:
        steady = steady_imports(module)
        for name, lines in module.names.bound.items():
            each, where = steady.get(name), module.locate(min(lines))
            if name[:2] == name[-2:] == "__" or (each and each.source):
                continue
            binders.setdefault(name, module)
            is_shared = each and each.attribute not in patched
            meaning = full_name(each) if each and is_shared else module
            other, there = meanings.setdefault(name, (meaning, where))
            if other != meaning:
                yield where, f"`{name}` is also bound by {there}"
    for module in program.modules:
        for name, line in module.names.read.items():
            is_own = name in module.names.bound and not hasattr(builtins, name)
            if not is_own and binders.get(name, module) is not module:
                yield module.locate(line), f"`{name}` would be the one bound by {meanings[name][1]}"
    for name in program.by_name:
        parent, _, last = name.rpartition(".")
        if package := program.by_name.get(parent):
            line = package.names.read.get(last) or min(package.names.bound.get(last, [0]))
            if line:
                yield package.locate(line), f"`{last}` is also a module of this package"


def full_name(each: Import) -> str:
    """The dotted name of what the import binds."""
    if each.attribute:
        return f"{each.module}.{each.attribute}"
    return each.module if each.alias.asname else each.variable
