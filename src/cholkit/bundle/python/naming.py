"""Give each symbol its name in the bundle: the one in its source, unless that would clash."""

import re
from collections.abc import Collection, Iterator
from itertools import count

from cholkit.bundle.python.graph import Module
from cholkit.bundle.python.helpers import HELPER_BUILTINS, HELPERS
from cholkit.bundle.python.outline import Use
from cholkit.bundle.python.symbols import MODULE_CONSTANTS, Symbol, Symbols
from cholkit.bundle.text import join
from cholkit.errors import Location, SourceError

# They would change how the bundle itself is imported, so only the entry's keep their names.
_MODULE_HOOKS = ("__all__", "__dir__")


class Names:
    def __init__(self, symbols: Symbols, frame_names: Collection[str]) -> None:
        """`frame_names` are those that the template defines around the modules."""
        self.symbols, self.graph = symbols, symbols.graph
        self.of: dict[Symbol | Module, str] = {}
        modules = self.graph.modules.values()
        texts = (join(module.outline.lines) for module in modules)
        self._words = {word for text in texts for word in re.findall(r"\w+", text)}
        # The names that are not free, each with its holder.
        self._taken: dict[str, Location | str] = dict.fromkeys(frame_names, "the template")
        self._hidden: dict[object, Location] = {}  # those that a local variable would hide
        if self.graph.links:
            self._taken |= dict.fromkeys((*HELPERS, *HELPER_BUILTINS), "the bundler")

        wanted = [symbol for module in modules for symbol in self._wanted(module, frame_names)]
        entry = self.graph.entry
        own = [symbols.meaning(entry, name) for name in entry.outline.bindings]
        self.embedded = [symbol for symbol in wanted if self._is_embedded(symbol)]
        outside = [symbol for symbol in wanted if isinstance(symbol.owner, str)]
        # In the order of their claims.
        for symbol in (*self.embedded, *own, *outside, *wanted):
            if isinstance(symbol, Symbol) and symbol not in self.of:
                self.of[symbol] = self._choose(symbol)
                self._taken[self.of[symbol]] = "another module"
        self.of |= {each: self._fresh(f"_module_{each.name}") for each in symbols.objects}
        self.runners = {m: self._fresh(f"_import_{m.name}") for m in modules if m.is_deferred}
        self._check_exports()

    def _wanted(self, module: Module, frame_names: Collection[str]) -> Iterator[Symbol]:
        """The symbols that the module mentions. Its other names must stay unbound."""
        found = [self.symbols.meaning(module, name) for name in module.outline.bindings]
        found += [self.symbols.imported(i) for i in module.outline.imports if i in self.graph.links]
        if module in self.symbols.objects:
            found += self.symbols.members(module).values()
        for use in module.outline.uses:
            target, where = self.symbols.follow(module, use).target, module.locate(use.row)
            found.append(target)
            if target is None and not use.is_hint:
                if use.name in frame_names:
                    cause = f"`{use.name}` is not bound in this module; import it"
                    raise SourceError(where, cause)
                self._taken.setdefault(use.name, where)
            elif _is_hidden(target, use):
                self._hidden[target] = where
        return (symbol for symbol in found if isinstance(symbol, Symbol))

    def _is_embedded(self, symbol: Symbol) -> bool:
        embedded = self.graph.finder.manifest.embedded
        return isinstance(symbol.owner, Module) and symbol.owner.name == embedded

    def _choose(self, symbol: Symbol) -> str:
        name, owner = symbol.name, symbol.owner
        if self._is_embedded(symbol):
            if symbol in self._hidden:
                cause = f"a local variable would hide the embedded `{name}`; rename it"
                raise SourceError(self._hidden[symbol], cause)
            return name
        is_hook = name in _MODULE_HOOKS and owner != self.graph.entry
        if not (
            is_hook or name in MODULE_CONSTANTS or name in self._taken or symbol in self._hidden
        ):
            return name
        source = owner if isinstance(owner, str) else owner.name.rpartition(".")[2]
        return self._fresh(f"{name}_{source.removesuffix(f'.{name}')}")

    def _fresh(self, wish: str) -> str:
        """A name that no source holds. A class would mangle one that starts with two `_`."""
        stem = re.sub(r"_+", "_", re.sub(r"\W", "_", wish))
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        name = next(n for n in names if n not in self._words and n not in self._taken)
        self._words.add(name)
        return name

    def _check_exports(self) -> None:
        for name in self.graph.finder.manifest.variant.exports:
            symbol = self.symbols.meaning(self.graph.entry, name)
            if isinstance(symbol, Symbol) and self.of[symbol] != name:
                holder = self._hidden.get(symbol) or self._taken.get(name, "Python")
                cause = f"the bundle must export `{name}`, which means something else to {holder}"
                row = self.graph.entry.outline.bindings[name][0].row
                raise SourceError(self.graph.entry.locate(row), f"{cause}; rename one of them")


def _is_hidden(target: Symbol | Module | None, use: Use) -> bool:
    """As in `BLOCK = config.BLOCK`, which inside a function must not become `BLOCK = BLOCK`."""
    return isinstance(target, Symbol) and target.name != use.name and use.is_local(target.name)
