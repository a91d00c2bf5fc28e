"""Edit one module's text for the bundle's namespace."""

from collections.abc import Iterator

from cholkit.bundle.python import helpers
from cholkit.bundle.python.edits import Edits
from cholkit.bundle.python.graph import Module
from cholkit.bundle.python.imports import OutsideImport
from cholkit.bundle.python.naming import Names
from cholkit.bundle.python.outline import Import, ImportStatement, Span, Use
from cholkit.bundle.python.symbols import MODULE_CONSTANTS, Symbol, is_builtin
from cholkit.errors import Location, SourceError


class Rewriter:
    def __init__(self, names: Names) -> None:
        self.names, self.symbols, self.graph = names, names.symbols, names.graph
        self.helpers: set[str] = set()  # those that the new text calls
        modules = self.graph.modules.values()
        annotated = [module.outline for module in modules if module.outline.annotations]
        # The `__future__` import covers a whole file. Failing that, annotations go into quotes.
        self.postpones_annotations = any(m.outline.postpones_annotations for m in modules) and all(
            outline.postpones_annotations for outline in annotated
        )
        self._attribute_reads: dict[str, Location] = {
            name: module.locate(row)
            for module in modules
            for name, row in module.outline.read_attributes.items()
        }

    def rows(self, module: Module) -> list[str | None]:
        """The module's rows. Top-level imports are left to the layout."""
        outline, edits = module.outline, Edits(module.outline.lines)
        for use in outline.uses:
            self._rename(module, use, edits)
        for name, row in outline.unsure_in_class.items():
            if name in outline.bindings and self._name(module, name) != name:
                cause = f"this class may read the module's `{name}`, which the bundle must rename"
                raise SourceError(module.locate(row), f"{cause}; rename one of them")
        if outline.postpones_annotations and not self.postpones_annotations:
            edits.quote(outline.annotations)
        for statement in outline.statements:
            for line in () if statement.is_import else statement.imports:
                self._replace_import(module, line, edits)
        for span in outline.dead_bodies:
            edits.replace(span, "pass")
        # In a function, a global cannot be annotated.
        for span, text in outline.declarations if module.is_deferred else ():
            edits.replace(span, text)
        return edits.rows()

    def prologue(self, module: Module) -> Iterator[str]:
        """Gives renamed variables the values that they have before the module binds them."""
        values = (module.name, module.found.package, module.outline.docstring)
        for name, value in zip(MODULE_CONSTANTS, values, strict=True):
            if variable := self.names.of.get(Symbol(name, module)):
                yield f"{variable} = {value!r}"
        for name in module.outline.bindings:
            variable = self.names.of.get(Symbol(name, module), name)
            if variable != name and is_builtin(name) and name not in MODULE_CONSTANTS:
                yield f"from builtins import {name} as {variable}"

    def call(self, module: Module) -> list[str]:
        """The statement, if any, that runs a module where it is imported."""
        is_called = module.is_deferred and module.outline.has_code
        return [f"{self.names.runners[module]}()"] if is_called else []

    def binding(self, module: Module, each: Import) -> list[str]:
        """The statement, if any, that ends an import of the project once its modules have run."""
        link, found = self.graph.links[each], self.symbols.imported(each)
        if link.source is None:
            return [f"raise ModuleNotFoundError({f'No module named {each.module!r}'!r})"]
        if found is None:
            return [f"raise ImportError({f'cannot import name {link.attribute!r}'!r})"]
        if not self.symbols.is_copied(module, each):
            return []
        value = self.names.of[found]
        # Here the variable may be unbound, or hidden by a local one.
        is_unsure = each.is_guarded or each.in_function or not each.is_global
        if is_unsure and isinstance(found, Symbol):
            value = f"{self.helper(helpers.IMPORTED)}({value!r})"
        return [f"{self._variable(module, each)} = {value}"]

    def outside(self, module: Module, each: Import) -> list[OutsideImport]:
        """An import from outside the project, under its variable's name in the bundle."""
        variable, names = self._variable(module, each), [each.attribute or each.module]
        if variable != each.name and not each.attribute and not each.alias:
            names.append(each.name)  # `import a.b` loads `a.b`, and binds `a`.
        if variable != each.name or each.alias:
            names = [f"{name} as {variable}" for name in dict.fromkeys(names)]
        meaning = self.symbols.meaning(module, each.name) if each.is_global else None
        is_shared = isinstance(meaning, Symbol) and isinstance(meaning.owner, str)
        source, origin = each.module if each.attribute else None, module.locate(each.row)
        return [OutsideImport(source, n, origin, is_shared and len(names) == 1) for n in names]

    def helper(self, name: str) -> str:
        self.helpers.add(name)
        return name

    def _name(self, module: Module, name: str) -> str:
        meaning = self.symbols.meaning(module, name)
        return self.names.of[meaning] if isinstance(meaning, Symbol) else name

    def _variable(self, module: Module, each: Import) -> str:
        return self._name(module, each.name) if each.is_global else each.name

    def _replace_import(self, module: Module, line: ImportStatement, edits: Edits) -> None:
        steps, is_kept = [], bool(line.imports)
        for each in line.imports:
            if link := self.graph.links.get(each):
                steps += [call for imported in link.runs for call in self.call(imported)]
                steps += self.binding(module, each)
            else:
                steps += map(str, self.outside(module, each))
            is_kept &= link is None and self._variable(module, each) == each.name
        if not is_kept:
            edits.replace(line.span, "; ".join(steps) or "pass")

    def _rename(self, module: Module, use: Use, edits: Edits) -> None:
        reference = self.symbols.follow(module, use)
        name = self.names.of.get(reference.target) if reference.target else None
        if name is None or (name, reference.span) == (use.name, use.span):
            return
        where = module.locate(use.row)
        if use.is_echoed:
            cause = f"the bundle must rewrite `{use.name}`, which `=` in an f-string would show"
            raise SourceError(where, f"{cause}; write the label out")
        edits.replace(reference.span, name)
        if use.definition and "__qualname__" in self._attribute_reads:
            cause = f"the bundle must rename `{use.name}`, and"
            reader = self._attribute_reads["__qualname__"]
            raise SourceError(where, f"{cause} {reader} reads a `__qualname__`; rename it yourself")
        if use.definition and "__name__" in self._attribute_reads:
            row, column = start = use.definition.start
            indent = module.outline.lines[row].text[:column]
            decorator = f"@{self.helper(helpers.NAMED)}({use.name!r})"
            edits.replace(Span(start, start), f"{decorator}\n{indent}")
