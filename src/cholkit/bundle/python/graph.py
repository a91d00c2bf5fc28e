"""Follow the imports from the entry module, in the order in which Python meets them."""

import sys
from dataclasses import dataclass, field
from importlib.util import resolve_name

from cholkit.bundle.python.finder import Finder, Found
from cholkit.bundle.python.outline import Import, Outline, Use
from cholkit.bundle.python.scan import scan
from cholkit.errors import Location, SourceError
from cholkit.paths import MANIFEST

MAX_DEPTH = 150  # Python itself runs out of stack at about this depth.


@dataclass(eq=False)
class Module:
    found: Found
    path: str  # as messages show it
    outline: Outline
    # Its first import may not run, or not at once. So its code goes into a function.
    is_deferred: bool
    is_optional: bool  # its first import may fail
    is_on_cycle: bool = False

    @property
    def name(self) -> str:
        return self.found.name

    def locate(self, row: int) -> Location:
        return self.outline.lines[row].origin


@dataclass
class Link:
    """What an import of the project does."""

    runs: list[Module] = field(default_factory=list)
    starts: list[Module] = field(default_factory=list)  # those that no earlier import runs
    # It gives this module, or this attribute of it. No source means that it fails.
    source: Module | None = None
    attribute: str | None = None


class Graph:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self.modules: dict[Found, Module] = {}
        self.links: dict[Import, Link] = {}
        self._running: dict[Module, int] = {}  # each with the row that it has reached
        self.root = Link()
        self.entry = self._run(finder.entry, self.root, Location(MANIFEST), False, False)

    def submodule(self, package: Module, name: str, asker: Module) -> Module | None:
        found = self.finder.find(f"{package.name}.{name}", asker.found)
        return self.modules.get(found) if found else None

    def _run(
        self, target: Found, link: Link, where: Location, is_deferred: bool, is_optional: bool
    ) -> Module:
        package = None
        for found in self.finder.with_packages(target):
            module = self.modules.get(found)
            if module is None:
                self._check_start(found, package, where)
                module = self.modules[found] = self._load(found, is_deferred, is_optional)
                link.starts.append(module)
                self._follow_imports(module)
            elif module in self._running and found is target:
                for each in self._cycle(module):
                    each.is_on_cycle = True
            if module not in link.runs:
                link.runs.append(module)
            package = module
        return self.modules[target]

    def _check_start(self, found: Found, package: Module | None, where: Location) -> None:
        if len(self._running) == MAX_DEPTH:
            raise SourceError(where, f"imports are nested more than {MAX_DEPTH} deep")
        name = found.name.rpartition(".")[2]
        if package and (binding := self._binding_so_far(package, name)):
            cause = f"importing {found.name} replaces the `{name}` of {package.locate(binding.row)}"
            raise SourceError(where, f"{cause}; rename one of them")

    def _load(self, found: Found, is_deferred: bool, is_optional: bool) -> Module:
        if found.path is None:
            return Module(found, found.name, Outline([]), is_deferred, is_optional)
        sources = self.finder.sources
        outline = scan(sources.read(found.path), is_entry=found == self.finder.entry)
        return Module(found, sources.name(found.path), outline, is_deferred, is_optional)

    def _follow_imports(self, module: Module) -> None:
        for statement in module.outline.statements:
            self._running[module] = statement.rows.start
            for each in (each for line in statement.imports for each in line.imports):
                name = _absolute_name(each, module)
                if self.finder.is_ours(name):
                    is_deferred = module.is_deferred or not statement.is_import
                    self.links[each] = self._link(module, each, name, is_deferred)
                elif not (each.is_guarded or module.is_optional):
                    self._check_outside(name, module.locate(each.row))
        self._running.pop(module, None)

    def _link(self, importer: Module, each: Import, name: str, is_deferred: bool) -> Link:
        link, where = Link(), importer.locate(each.row)
        is_optional = each.is_guarded or importer.is_optional

        def run(name: str) -> Module | None:
            found = self.finder.find(name, importer.found)
            return self._run(found, link, where, is_deferred, is_optional) if found else None

        if (module := run(name)) is None:
            if not is_optional:
                raise self._missing(name, where)
        elif each.attribute is None and not each.alias:
            link.source = run(name.partition(".")[0])
        elif each.attribute is None:
            # The package may have bound the name to something else since.
            parent, _, last = name.rpartition(".")
            package = run(parent) if parent else None
            is_rebound = package is not None and self._binding_so_far(package, last)
            link.source, link.attribute = (package, last) if is_rebound else (module, None)
        elif self._binding_so_far(module, each.attribute):
            link.source, link.attribute = module, each.attribute
        elif submodule := run(f"{name}.{each.attribute}"):
            link.source = submodule
        elif module in self._running and not (importer.is_deferred or each.in_function):
            if each.attribute not in module.outline.bindings:
                raise SourceError(where, f"{name} does not define `{each.attribute}`")
            cycle = " -> ".join(step.name for step in (*self._cycle(module), module))
            raise SourceError(where, f"`{each.attribute}` is not yet bound; import cycle: {cycle}")
        else:
            link.source, link.attribute = module, each.attribute
        return link

    def _cycle(self, module: Module) -> list[Module]:
        running = list(self._running)
        return running[running.index(module) :]

    def _binding_so_far(self, module: Module, name: str) -> Use | Import | None:
        """A binding of `name` that has run by now, other than to the submodule of that name."""
        for binding in module.outline.bindings.get(name, ()):
            is_submodule = (
                isinstance(binding, Import)
                and binding.attribute == name
                and _absolute_name(binding, module) == module.name
            )
            if not is_submodule and binding.row < self._running.get(module, sys.maxsize):
                return binding
        return None

    def _check_outside(self, name: str, where: Location) -> None:
        """Refuse what the server would lack."""
        packages = self.finder.manifest.packages
        if name.partition(".")[0] not in (*packages, *sys.stdlib_module_names):
            allowed = ", ".join(("the standard library", *packages))
            cause = f"{name} is not in the project, and the file may import only {allowed}"
            remedy = f"see `python.packages` and `python.embedded` in {MANIFEST}"
            raise SourceError(where, f"{cause}; {remedy}")

    def _missing(self, name: str, where: Location) -> SourceError:
        path = name.replace(".", "/")
        cause = f"cannot import {name}: there is no {path}.py"
        if (self.finder.manifest.root / f"{path}.pyi").is_file():
            cause += f"; for the embedded names, `python.embedded` in {MANIFEST} must name it"
        return SourceError(where, cause)


def _absolute_name(each: Import, importer: Module) -> str:
    try:
        return resolve_name(each.module, importer.found.package)
    except ImportError:
        cause = "this relative import reaches above its top package"
        raise SourceError(importer.locate(each.row), cause) from None
