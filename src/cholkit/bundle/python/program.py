"""Follow the imports from the entry module, in the order in which Python meets them."""

import re
from dataclasses import replace
from pathlib import Path

from cholkit.bundle.python import by_name
from cholkit.bundle.python.finder import Finder, Found
from cholkit.bundle.python.module import Import, Module
from cholkit.bundle.sources import Sources
from cholkit.bundle.text import join
from cholkit.errors import Location, SourceError
from cholkit.paths import MANIFEST, SUBMISSION

MAX_DEPTH = 150  # Python itself runs out of stack at about this depth.


class Program:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.manifest, self.finder = sources, sources.manifest, Finder(sources)
        self.modules: list[Module] = []  # as they start
        self.by_name: dict[str, Module] = {}  # The entry or a replacement may have several.
        self.starts: list[Module] = []  # the entry, and the packages above it
        self.lookups: list[Location] = []  # where a module of ours may be asked for by name
        self._shared: dict[Path | None, Module] = {}
        self._running: list[Module] = []
        self._entry = self.finder.at(self.manifest.entry)
        self.entry = self._run(self._entry, self.starts, Location(MANIFEST), is_optional=False)
        self._follow_lookups()

    def _import(
        self, name: str, asker: Module, starts: list[Module], where: Location, is_optional: bool
    ) -> Module | None:
        if (found := self.finder.find(name)) is None:
            return None
        if (
            found.path
            and self.manifest.variant.source(found.path) == asker.found.path != found.path
        ):
            # A replacement asks for its original, whose name is now the replacement's.
            return self._run(replace(found, name=f"{name}_original"), starts, where, is_optional)
        return self._run(self._replaced(found), starts, where, is_optional)

    def _replaced(self, found: Found) -> Found:
        return replace(found, path=found.path and self.manifest.variant.source(found.path))

    def _run(
        self, found: Found, starts: list[Module], where: Location, is_optional: bool
    ) -> Module:
        if found.name not in self.by_name and (parent := found.name.rpartition(".")[0]):
            package = self.finder.find(parent) or Found(parent, None, (self.manifest.root,))
            self._run(self._replaced(package), starts, where, is_optional)
        if module := self.by_name.get(found.name) or self._shared.get(found.path):
            return self.by_name.setdefault(found.name, module)
        if len(self._running) == MAX_DEPTH:
            raise SourceError(where, f"imports are nested more than {MAX_DEPTH} deep")
        package_name = found.package
        is_shared = found.path in (self._entry.path, *self.manifest.variant.replacements.values())
        if found.path and is_shared:
            package_name = self.finder.at(found.path).package
        module = self.by_name[found.name] = Module(self.finder, found, package_name, is_optional)
        if is_shared:
            self._shared[found.path] = module
        self.modules.append(module)
        starts.append(module)
        self._running.append(module)
        for each in module.imports:
            self._follow(each, module)
        self._running.pop()
        return module

    def _follow(self, each: Import, importer: Module) -> None:
        def run(name: str, is_optional: bool) -> Module | None:
            return self._import(name, importer, each.starts, where, is_optional)

        where, is_optional = importer.locate(each.alias), each.is_guarded or importer.is_optional
        each.is_ours = each.module.startswith(".") or self.finder.is_ours(each.module)
        if each.module.startswith(".") or not each.is_ours:
            return
        parts = each.module.split(".")
        # The packages above it run even if the module is missing.
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            if depth == len(parts):
                each.source = run(name, is_optional)
            elif (found := self.finder.find(name)) and found.folders:
                self._run(self._replaced(found), each.starts, where, is_optional)
        each.is_circular = each.source in self._running
        if each.source and each.attribute == "*" and each.source.found.folders:
            for name in sorted(by_name.spellings(each.source)):  # as in its `__all__`
                run(f"{each.module}.{name}", is_optional=True)
        elif each.source and each.attribute and each.source.found.folders:
            each.submodule = run(f"{each.module}.{each.attribute}", is_optional)

    def _follow_lookups(self) -> None:
        """A name that is computed may be any that the program's strings or the routes spell."""
        spelt = {w for p in self.manifest.routes.tables for w in self._words(p)}
        computed, looked, searched = None, 0, 0
        while looked < len(self.modules):
            wanted = []
            for module in self.modules[looked:]:
                for node, name in by_name.lookups(module):
                    if name is None or self.finder.is_ours(name):
                        self.lookups.append(module.locate(node))
                        wanted += [name] if name else []
                        computed = computed or (None if name else module.locate(node))
            looked = len(self.modules)
            if computed:
                spelt = spelt.union(*map(by_name.spellings, self.modules[searched:]))
                wanted, searched = wanted + by_name.matching(self._all_names(), spelt), looked
            for name in wanted:
                self._add_by_name(name)
        if computed and (left := [name for name in self._all_names() if name not in self.by_name]):
            cause = "this module's name is computed, and no string of the program spells"
            self.sources.notes.append(f"{computed}: {cause} {', '.join(left)}; they are left out")

    def _add_by_name(self, name: str) -> None:
        while name and not self.finder.find(name):
            name = name.rpartition(".")[0]
        if found := self.finder.find(name) if name else None:
            self._run(self._replaced(found), [], self.lookups[0], is_optional=True)

    def _all_names(self) -> list[str]:
        files = (path for path in self.finder.files if path.name != SUBMISSION)
        return [self.finder.at(path).name for path in files]

    def _words(self, table: Path) -> list[str]:
        return re.findall(r"""["']([\w.]+)["']""", join(self.sources.read(table)))
