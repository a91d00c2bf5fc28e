"""Find the project's modules that the entry needs, dependencies first."""

import ast
import sys
import warnings
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path

from cholkit.bundle.manifest import Manifest
from cholkit.bundle.text import Line, join, read_lines
from cholkit.errors import Location, SourceError
from cholkit.paths import MANIFEST


@dataclass(frozen=True)
class Module:
    name: str
    lines: list[Line]
    tree: ast.Module
    # Each import of another part of the project, with the full name of the module that it reads.
    links: dict[ast.ImportFrom, str]

    @property
    def path(self) -> str:
        return self.lines[0].origin.path

    def locate(self, node: ast.stmt | ast.expr) -> Location:
        return Location(self.path, node.lineno)


def parse_python(lines: list[Line]) -> ast.Module:
    source = join(lines) + "\n"
    try:
        with warnings.catch_warnings(action="ignore"):
            # The parser alone lets some errors through, such as a `return` outside a function.
            compile(source, "<source>", "exec", dont_inherit=True)
            return ast.parse(source)
    except SyntaxError as error:
        line = lines[min(error.lineno or 1, len(lines)) - 1]
        raise SourceError(line.origin, f"syntax error: {error.msg}") from None


def find_modules(manifest: Manifest) -> list[Module]:
    """Every module that importing the entry would run, in an order that runs them flat."""
    finder = _Finder(manifest)
    finder.visit(finder.name_of(manifest.entry), manifest.entry, ())
    return list(finder.modules.values())


class _Finder:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.modules: dict[str, Module] = {}

    def visit(self, name: str, path: Path, importers: tuple[str, ...]) -> None:
        self._visit_packages(name, importers)
        if name in self.modules:
            return
        module = self._load(name, path)
        chain = (*importers, name)
        for node, target in module.links.items():
            if target in chain:
                cycle = " -> ".join((*chain[chain.index(target) :], target))
                raise SourceError(module.locate(node), f"import cycle: {cycle}")
            if target != self.manifest.embedded:
                self.visit(target, self._file_of(target, module, node), chain)
        self.modules[name] = module

    def name_of(self, path: Path) -> str:
        parts = path.relative_to(self.manifest.root).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    def _visit_packages(self, name: str, importers: tuple[str, ...]) -> None:
        """Python runs the `__init__.py` of the packages above a module first."""
        parts = name.split(".")
        for depth in range(1, len(parts)):
            package = ".".join(parts[:depth])
            path = self.manifest.root.joinpath(*parts[:depth], "__init__.py")
            if package not in importers and path.is_file():
                self.visit(package, path, importers)

    def _load(self, name: str, path: Path) -> Module:
        lines = read_lines(self.manifest.root, path)
        module = Module(name, lines, parse_python(lines), {})
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        for node in ast.walk(module.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    if self._is_ours(alias.name, module.locate(node)):
                        raise _whole_module_error(module.locate(node), alias.name)
            elif isinstance(node, ast.ImportFrom):
                target = _absolute_name(node, package, module.locate(node))
                if node.names[0].name == "*":
                    cause = f"a star import hides which names it binds; list those from {target}"
                    raise SourceError(module.locate(node), cause)
                if self._is_ours(target, module.locate(node)):
                    self._check_link(module, node, target)
                    module.links[node] = self._replaced(target, path)
        return module

    def _replaced(self, name: str, importer: Path) -> str:
        """The module that the profile or the engine puts in the place of `name`."""
        path = self._find(name)
        return self.name_of(self.manifest.variant.source(path, importer)) if path else name

    def _check_link(self, module: Module, node: ast.ImportFrom, target: str) -> None:
        where = module.locate(node)
        if node not in module.tree.body:
            cause = f"an import of {target} inside a block cannot be flattened; move it to the top"
            raise SourceError(where, cause)
        for alias in node.names:
            if alias.asname not in (None, alias.name):
                cause = f"the alias `{alias.asname}` cannot be flattened; use `{alias.name}` itself"
                raise SourceError(where, cause)
            is_package = self._path_of(target).is_dir()
            if is_package and self._exists(f"{target}.{alias.name}"):
                raise _whole_module_error(where, f"{target}.{alias.name}")

    def _is_ours(self, name: str, where: Location) -> bool:
        """Whether `name` is part of the project. Refuses what the server would lack."""
        top = name.partition(".")[0]
        is_standard = top in sys.stdlib_module_names and self._find(top) is None
        if is_standard or top in self.manifest.packages:
            return False
        if name == self.manifest.embedded or self._exists(top):
            return True
        allowed = ", ".join(("the standard library", *self.manifest.packages))
        cause = f"{name} is not in the project, and the file may import only {allowed}"
        raise SourceError(where, cause)

    def _path_of(self, name: str) -> Path:
        return self.manifest.root.joinpath(*name.split("."))

    def _find(self, name: str) -> Path | None:
        base = self._path_of(name)
        candidates = (base / "__init__.py", base.with_suffix(".py"))
        return next((path for path in candidates if path.is_file()), None)

    def _exists(self, name: str) -> bool:
        return self._path_of(name).is_dir() or self._find(name) is not None

    def _file_of(self, name: str, importer: Module, node: ast.ImportFrom) -> Path:
        path = self._find(name)
        if path is None:
            cause = f"cannot import {name}: there is no {name.replace('.', '/')}.py"
            if self._path_of(name).with_suffix(".pyi").is_file():
                cause += f"; for the embedded names, `python.embedded` in {MANIFEST} must name it"
            raise SourceError(importer.locate(node), cause)
        return path


def _absolute_name(node: ast.ImportFrom, package: str, where: Location) -> str:
    try:
        return resolve_name("." * node.level + (node.module or ""), package)
    except ImportError:
        raise SourceError(where, "this relative import reaches above its top package") from None


def _whole_module_error(where: Location, name: str) -> SourceError:
    return SourceError(where, f"one file has no module {name}; write `from {name} import NAME`")
