"""Which variable of the bundle each name means.

An import copies a value into a variable of the importer. If neither variable changes afterwards,
the two become one symbol and the import disappears. A name that holds a module of the project needs
no variable at all, since `module.name` is a symbol too, unless the module is used as a value.
"""

import builtins
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from cholkit.bundle.python.graph import Graph, Module
from cholkit.bundle.python.outline import Attribute, Import, Outline, Span, Use

# What the import system binds in a module, and the bundle can bind as well.
MODULE_CONSTANTS = ("__name__", "__package__", "__doc__")


@dataclass(frozen=True)
class Symbol:
    name: str
    owner: Module | str  # or the dotted name of what several modules import from outside


@dataclass(frozen=True)
class Reference:
    """As much of a dotted name as the bundler can follow."""

    target: Symbol | Module | None  # None for a builtin, or a name that nothing binds
    span: Span
    unknown: Attribute | None = None  # the next one, if the target is a module that lacks it


def is_builtin(name: str) -> bool:
    return name != "_" and hasattr(builtins, name)


class Symbols:
    def __init__(self, graph: Graph, embedded_names: Collection[str]) -> None:
        self.graph, self.embedded_names = graph, embedded_names
        modules = graph.modules.values()
        uses = [(module, use) for module in modules for use in module.outline.uses]
        self._assigned = {name for each in modules for name in each.outline.assigned_attributes}
        self._is_reflective = any(_is_reflective(module.outline) for module in modules)
        self._patched = {name for module, use in uses for name in _patched_by(module, use)}
        # The modules that are used as values. Through those, any code may assign to their names.
        self.objects: dict[Module, None] = {}
        while True:
            self._meanings: dict[tuple[Module, str], Symbol | Module | None] = {}
            if not (more := [each for each in self._used_as_values() if each not in self.objects]):
                break
            self.objects |= dict.fromkeys(more)

    def meaning(self, module: Module, name: str) -> Symbol | Module | None:
        """What a global name of the module stands for."""
        if (module, name) not in self._meanings:
            is_bound = name in module.outline.bindings or name in self._given_names(module)
            # Until it is known to be shared, which also ends a cycle of imports.
            self._meanings[module, name] = Symbol(name, module) if is_bound else None
            if other := self._shared(module, name) if is_bound else self._child(module, name):
                self._meanings[module, name] = other
        return self._meanings[module, name]

    def imported(self, each: Import) -> Symbol | Module | None:
        """What an import of the project gives. None if it fails."""
        link = self.graph.links[each]
        if link.source and link.attribute:
            return self.meaning(link.source, link.attribute)
        return link.source

    def follow(self, module: Module, use: Use) -> Reference:
        target, span = self.meaning(module, use.name), use.span
        for attribute in use.attributes:
            if not isinstance(target, Module) or attribute.is_assigned:
                break
            # A replacement sees its original where other modules see the replacement.
            is_bound = attribute.name in target.outline.bindings
            inner = None if is_bound else self.graph.submodule(target, attribute.name, module)
            if (found := inner or self.meaning(target, attribute.name)) is None:
                return Reference(target, span, attribute)
            target, span = found, attribute.span
        return Reference(target, span)

    def members(self, module: Module) -> dict[str, Symbol | Module]:
        children = [each.name.rpartition(".")[2] for each in self.graph.modules.values()]
        given = [name for name in self._given_names(module) if name not in MODULE_CONSTANTS]
        names = dict.fromkeys((*module.outline.bindings, *given, *children))
        return {name: found for name in names if (found := self.meaning(module, name))}

    def needs_writable(self, names: Collection[str]) -> bool:
        """Whether code may do more with a module of these names than read its attributes."""
        return self._is_reflective or not self._assigned.isdisjoint(names)

    def is_copied(self, module: Module, each: Import) -> bool:
        """Whether an import of the project must remain as an assignment."""
        return not each.is_global or self.meaning(module, each.name) == Symbol(each.name, module)

    def _given_names(self, module: Module) -> Collection[str]:
        if module.name == self.graph.finder.manifest.embedded:
            return self.embedded_names
        # The bundle's own `__name__` is the entry's, so that its `__main__` block runs as a script.
        return MODULE_CONSTANTS[1:] if module is self.graph.entry else MODULE_CONSTANTS

    def _child(self, package: Module, name: str) -> Module | None:
        return self.graph.submodule(package, name, package)

    def _shared(self, module: Module, name: str) -> Symbol | Module | None:
        bindings = module.outline.bindings.get(name, [])
        # Before it is bound, a builtin's name means the builtin.
        if not self._is_settled(module, name) or is_builtin(name):
            return None
        meanings = {self._offer(each) if isinstance(each, Import) else None for each in bindings}
        return meanings.pop() if len(meanings) == 1 else None

    def _offer(self, each: Import) -> Symbol | Module | None:
        """What the import's variable could be merged with."""
        if each not in self.graph.links:
            if each.attribute:
                dotted = f"{each.module}.{each.attribute}"
                return None if each.attribute in self._patched else Symbol(each.name, dotted)
            return Symbol(each.name, each.module if each.alias else each.name)
        link, found = self.graph.links[each], self.imported(each)
        if link.source is None or link.attribute is None or isinstance(found, Module):
            return found
        if each.is_guarded or each.name != link.attribute:
            return None
        # On a cycle, the source may go on to bind the name again.
        bindings = link.source.outline.bindings.get(link.attribute, [])
        may_change = link.source.is_on_cycle and len(bindings) > 1
        return found if self._is_settled(link.source, link.attribute) and not may_change else None

    def _is_settled(self, module: Module, name: str) -> bool:
        """Whether only the module's top-level code binds the name."""
        if module in self.objects and self.needs_writable([name]):
            return False
        return not any(each.in_function for each in module.outline.bindings.get(name, ()))

    def _used_as_values(self) -> Iterator[Module]:
        for module in self.graph.modules.values():
            found = [*self.members(module).values()] if module in self.objects else []
            for use in module.outline.uses:
                reference = self.follow(module, use)
                if reference.target and not reference.unknown:
                    found.append(reference.target)
            for each in module.outline.imports:
                if each in self.graph.links and self.is_copied(module, each):
                    found += filter(None, [self.imported(each)])
            yield from (target for target in found if isinstance(target, Module))


def _is_reflective(outline: Outline) -> bool:
    """Whether the code may set or list attributes whose names it does not spell."""
    calls = any(use.name in ("setattr", "delattr", "vars") for use in outline.uses)
    return calls or "__dict__" in outline.read_attributes


def _patched_by(module: Module, use: Use) -> Iterator[str]:
    """The attribute that `use` assigns on something imported."""
    if any(isinstance(each, Import) for each in module.outline.bindings.get(use.name, ())[:1]):
        yield from (attribute.name for attribute in use.attributes if attribute.is_assigned)
