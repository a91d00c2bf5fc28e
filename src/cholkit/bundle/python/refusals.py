"""Refuse a program that is wrong as it stands, or that needs more than one file can hold."""

import ast
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from cholkit.bundle.directives import DIRECTIVE_KEYS
from cholkit.bundle.manifest import Manifest
from cholkit.bundle.python.by_name import lookups
from cholkit.bundle.python.flatness import full_name, steady_imports
from cholkit.bundle.python.module import Import, Module, last_name
from cholkit.bundle.python.program import Program
from cholkit.bundle.text import Line
from cholkit.errors import Location, SourceError
from cholkit.paths import MANIFEST

_PLACES = ("__file__", "__path__")
# With one of these, a program can bind names that its text does not show.
_BINDS_ANY = r"\b(globals|locals|vars|exec|setattr|__dict__|__globals__|__getattr__)\b|import *\*"
_CHANGES_PATH = r"\bsys\.path\b|\bpath\.(insert|append|extend)\b|\baddsitedir\b"
_LOAD_BY_PATH = ("spec_from_file_location", "SourceFileLoader", "run_path")
_READS_RESOURCE = r"importlib\.resources\.(?!as_file)\w+|pkgutil\.get_data"


def check_program(program: Program, embedded: Collection[str]) -> None:
    modules, entry = program.modules, program.entry
    assigned = {name for module in modules for name in module.names.assigned_attributes}
    is_open = any(module.mentions(_BINDS_ANY) for module in modules)

    def defines(module: Module, name: str) -> bool:
        if module.found.is_embedded:
            return name in (*embedded, "*") or name.startswith("__")
        return is_open or name in module.names.bound or name in assigned or name.startswith("__")

    for name, listed_at in program.manifest.variant.exports.items():
        if name not in entry.names.bound and not (is_open and any(name in m.text for m in modules)):
            why = f", which {listed_at} exports" if listed_at else ""
            raise SourceError(Location(entry.path), f"the entry module must define `{name}`{why}")
    is_alone = not any(each.has_code for each in modules if each is not entry)
    for module in reversed(modules):  # A fault in a module comes before its importers'.
        for each in module.imports:
            where, may_fail = module.locate(each.alias), each.is_guarded or module.is_optional
            if each.source is None:
                _check_absent(program, each.module, where, may_fail)
            elif each.attribute and not each.submodule:
                if each.source.found.folders and each.attribute not in each.source.names.bound:
                    _check_absent(program, f"{each.module}.{each.attribute}", where, may_fail=True)
                if not (may_fail or defines(each.source, each.attribute)):
                    raise _undefined(where, each.source, each.attribute)
        for node, source in _module_attributes(program, module):
            if not defines(source, node.attr):
                raise _undefined(module.locate(node), source, node.attr)
        for name in sorted(module.names.read.keys() & embedded):
            if not defines(module, name):
                cause = f"`{name}` is not bound in this module; import it"
                raise SourceError(module.locate(module.names.read[name]), cause)
        _check_places(module, is_alone)
        _check_paths(program, module)
        _check_resources(program, module)
        for row in module.directive_rows:
            _check_directive(module.lines[row], program.manifest)
    _check_cycles(program.starts, {})
    if any(module.mentions(_CHANGES_PATH) for module in modules):
        _check_search_path(program)


def _undefined(where: Location, source: Module, name: str) -> SourceError:
    return SourceError(where, f"{source.path} does not define `{name}`")


def _module_attributes(program: Program, module: Module) -> Iterator[tuple[ast.Attribute, Module]]:
    """Each `a.b.name` in which `a.b` is surely a module of ours, and `name` is surely needed."""
    roots = {
        name: each.submodule or program.by_name.get(each.module if each.alias.asname else name)
        for name, each in steady_imports(module).items()
        if each.source and (each.submodule or not each.attribute)
    }
    may_miss = module.is_optional or module.mentions("hasattr|getattr|except|suppress")
    if not roots or may_miss or module.postpones_annotations:
        return
    scopes = (each for each in ast.walk(module.tree) if isinstance(each, ast.Name | ast.arg))
    for each in (each for each in scopes if not isinstance(getattr(each, "ctx", None), ast.Load)):
        roots.pop(each.arg if isinstance(each, ast.arg) else each.id, None)

    def meaning(node: ast.expr) -> Module | None:
        if not isinstance(node, ast.Attribute):
            return roots.get(node.id) if isinstance(node, ast.Name) else None
        package = meaning(node.value)
        return program.by_name.get(f"{package.name}.{node.attr}") if package else None

    for node in ast.walk(module.tree):
        if isinstance(node, ast.Attribute) and (source := meaning(node.value)):
            parent, _, last = source.name.rpartition(".")
            is_hidden = parent and last in program.by_name[parent].names.bound
            if not (is_hidden or meaning(node)):
                yield node, source


def _check_absent(program: Program, name: str, where: Location, may_fail: bool) -> None:
    """Refuse what the server would lack."""
    manifest = program.manifest
    is_given = name.partition(".")[0] in (*manifest.packages, *sys.stdlib_module_names, "")
    if is_given and not program.finder.is_ours(name):
        return
    if compiled := program.finder.compiled(name):
        raise SourceError(where, f"the file cannot carry {program.sources.name(compiled)}")
    if may_fail:
        return
    if program.finder.is_ours(name):
        path = name.replace(".", "/")
        cause = f"cannot import {name}: there is no {path}.py"
        if (manifest.root / f"{path}.pyi").is_file():
            cause += f"; for the embedded names, `python.embedded` in {MANIFEST} must name it"
        raise SourceError(where, cause)
    allowed = ", ".join(("the standard library", *manifest.packages))
    cause = f"{name} is not in the project, and the file may import only {allowed}"
    raise SourceError(where, f"{cause}; see `python.packages` and `python.embedded` in {MANIFEST}")


def _check_cycles(starts: list[Module], running: dict[Module, Import]) -> None:
    """`running` holds the import that each module has reached."""
    for module in starts:
        for each in (each for each in module.imports if each.is_top):
            running[module] = each
            if each.source in running and each.attribute and not each.submodule:
                lines = each.source.names.bound.get(each.attribute)
                if lines and min(lines) > running[each.source].statement.lineno:
                    steps = [step.name for step in running][list(running).index(each.source) :]
                    cycle = " -> ".join([*steps, steps[0]])
                    cause = f"`{each.attribute}` is not yet bound; import cycle: {cycle}"
                    raise SourceError(module.locate(each.alias), cause)
            _check_cycles(each.starts, running)
        running.pop(module, None)


def _check_search_path(program: Program) -> None:
    """With another `sys.path`, a name may mean a file that the bundler would not choose."""
    holders: dict[str, Path] = {}
    for path in program.finder.files:
        for place in (path, *path.relative_to(program.manifest.root).parents):
            holders.setdefault(place.name.partition(".")[0], path)
            if path not in program.sources.paths:
                holders[place.name.partition(".")[0]] = path
    outside = {*program.manifest.packages, *sys.stdlib_module_names, ""}
    for module in program.modules:
        asked: list[tuple[ast.expr | ast.alias, str | None]] = list(lookups(module))
        asked += [(e.alias, e.module) for e in module.imports if not e.is_relative]
        for node, name in asked:
            top = (name or "").partition(".")[0]
            if top in outside or (other := holders.get(top)) is None:
                continue
            found = program.finder.find(top)
            if found is None or (
                not (found.is_embedded or other in program.sources.paths)
                and not any(map(other.is_relative_to, found.folders))
            ):
                cause = (
                    f"the program changes `sys.path`, so {top} may be {program.sources.name(other)}"
                )
                raise SourceError(module.locate(node), f"{cause}; import that by its full name")


def _check_paths(program: Program, module: Module) -> None:
    for call in ast.walk(module.tree) if module.mentions("|".join(_LOAD_BY_PATH)) else ():
        if isinstance(call, ast.Call) and last_name(call.func) in _LOAD_BY_PATH:
            texts = (each.value for each in ast.walk(call) if isinstance(each, ast.Constant))
            names = {Path(text).name for text in texts if isinstance(text, str)}
            for path in (path for path in program.finder.files if path.name in names):
                cause = f"{program.sources.name(path)} will not be there to load; import it by name"
                raise SourceError(module.locate(call), cause)


def _check_resources(program: Program, module: Module) -> None:
    """Refuse to read a file that lies in one of the project's packages."""
    if not module.mentions("resources|get_data"):
        return
    given = {each.variable: full_name(each) for each in module.imports}
    ours = {each.variable for each in module.imports if each.source} | {"__name__", "__package__"}
    for call in (node for node in ast.walk(module.tree) if isinstance(node, ast.Call)):
        first, dot, rest = ast.unparse(call.func).partition(".")
        if re.fullmatch(_READS_RESOURCE, given.get(first, "") + dot + rest):
            # With no argument, the anchor is the caller's own module.
            anchors = [*call.args, *(each.value for each in call.keywords), ast.Name("__name__")]
            top = ast.unparse(anchors[0]).strip("'").partition(".")[0]
            if program.finder.is_ours(top) if isinstance(anchors[0], ast.Constant) else top in ours:
                cause = "this reads a file of the project, which will not be beside the bundle"
                raise SourceError(module.locate(call), cause)


def _check_places(module: Module, is_alone: bool) -> None:
    """A module that is alone may ask where it lies, as any uploaded file may."""
    if not module.mentions("|".join(_PLACES)):
        return
    ours = {each.variable for each in module.imports if each.source}
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Name | ast.Attribute) and (name := last_name(node)) in _PLACES:
            owner: ast.expr = node
            while isinstance(owner, ast.Attribute):
                owner = owner.value
            if (not is_alone) if owner is node else last_name(owner) in ours:
                cause = f"`{name}` would describe the bundle, and the project's files are not there"
                raise SourceError(module.locate(node), cause)


def _check_directive(line: Line, manifest: Manifest) -> None:
    """A source's own `#!POPCORN` line gives way to the bundle's, so the two must agree."""
    _, key, *values = (*line.text.split(), "")
    expected = manifest.directives.get(DIRECTIVE_KEYS.get(key.lower(), ""))
    if expected is None:
        raise SourceError(line.origin, f"#!POPCORN takes `leaderboard` or `gpu`, not `{key}`")
    if (value := " ".join(values).strip()).lower() != expected.text.lower():
        cause = f"#!POPCORN {key} is `{value}` here, but `{expected.text}` at {expected.origin}"
        raise SourceError(line.origin, cause)
