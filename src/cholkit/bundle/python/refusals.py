"""Refuse a program that is wrong as it stands, or that one namespace cannot imitate."""

from cholkit.bundle.directives import DIRECTIVE_KEYS
from cholkit.bundle.manifest import Manifest
from cholkit.bundle.python.graph import Module
from cholkit.bundle.python.symbols import Symbol, Symbols
from cholkit.bundle.text import Line
from cholkit.errors import Location, SourceError

# They describe one file, of which the bundle has several.
_PER_FILE = ("__file__", "__path__", "__spec__", "__loader__", "__annotations__")


def check_program(symbols: Symbols) -> None:
    graph = symbols.graph
    for name, listed_at in graph.finder.manifest.variant.exports.items():
        if not isinstance(symbols.meaning(graph.entry, name), Symbol):
            where = Location(graph.entry.path)
            why = f", which {listed_at} exports" if listed_at else ""
            raise SourceError(where, f"the entry module must define `{name}`{why}")
    is_alone = all(
        each is graph.entry or not each.outline.has_code for each in graph.modules.values()
    )
    for module in graph.modules.values():
        _check_named_imports(symbols, module, is_alone)
        if not is_alone:
            _check_namespace_reads(module)
        if module is not graph.entry and (hooks := module.outline.bindings.get("__getattr__")):
            cause = "the bundle cannot call a module's `__getattr__`; bind the names themselves"
            raise SourceError(module.locate(hooks[0].row), cause)
        _check_defined(symbols, module)
        for row in module.outline.directive_rows:
            _check_directive(module.outline.lines[row], graph.finder.manifest)


def _check_named_imports(symbols: Symbols, module: Module, is_alone: bool) -> None:
    for name, row in module.outline.named_imports:
        is_own = name == "__name__" and not is_alone
        if is_own or name.startswith(".") or symbols.graph.finder.is_ours(name):
            cause = "the bundle's modules cannot be looked up by name; write an import statement"
            raise SourceError(module.locate(row), cause)


def _check_namespace_reads(module: Module) -> None:
    outline = module.outline
    for name, row in outline.namespace_reads:
        if name == "import *":
            cause = "a star import hides which names it binds; list them"
            raise SourceError(module.locate(row), cause)
        if name not in outline.bindings:
            cause = f"`{name}()` would see the names of every module; give it a dict of your own"
            raise SourceError(module.locate(row), cause)
    for use in outline.uses:
        if use.name in _PER_FILE and use.name not in outline.bindings:
            cause = f"`{use.name}` would describe the bundle, and the project's files are not there"
            raise SourceError(module.locate(use.row), cause)


def _check_defined(symbols: Symbols, module: Module) -> None:
    for each in module.outline.imports:
        link = symbols.graph.links.get(each)
        is_optional = each.is_guarded or module.is_optional
        if link and link.source and not is_optional and not symbols.imported(each):
            cause = f"{link.source.name} does not define `{link.attribute}`"
            raise SourceError(module.locate(each.row), cause)
    for use in module.outline.uses:
        reference = symbols.follow(module, use)
        if isinstance(source := reference.target, Module) and reference.unknown:
            name = reference.unknown.name
            # Other code may give a name to a module that is used as a value.
            if name in _PER_FILE or not (use.is_hint or source in symbols.objects):
                raise SourceError(module.locate(use.row), f"{source.name} does not define `{name}`")


def _check_directive(line: Line, manifest: Manifest) -> None:
    """A source's own `#!POPCORN` line gives way to the bundle's, so the two must agree."""
    _, key, *values = (*line.text.split(), "")
    expected = manifest.directives.get(DIRECTIVE_KEYS.get(key.lower(), ""))
    if expected is None:
        raise SourceError(line.origin, f"#!POPCORN takes `leaderboard` or `gpu`, not `{key}`")
    if (value := " ".join(values).strip()).lower() != expected.text.lower():
        cause = f"#!POPCORN {key} is `{value}` here, but `{expected.text}` at {expected.origin}"
        raise SourceError(line.origin, cause)
