"""Read a module's outline from its syntax tree."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import libcst as cst
from libcst.metadata import (
    ClassScope,
    ExpressionContext,
    ExpressionContextProvider,
    MetadataWrapper,
    PositionProvider,
)

from cholkit.bundle.directives import DIRECTIVE
from cholkit.bundle.python import idioms
from cholkit.bundle.python.outline import (
    Attribute,
    Import,
    ImportStatement,
    Outline,
    Span,
    Statement,
    Use,
)
from cholkit.bundle.python.scopes import find_variables
from cholkit.bundle.syntax import check_syntax, deep_recursion
from cholkit.bundle.text import Line, join
from cholkit.errors import SourceError

_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(\.\w+)*")
# A class's binding inside one of these may not happen, or reads the name first.
_UNSURE = (cst.If, cst.For, cst.While, cst.Try, cst.TryStar, cst.Match, cst.AugAssign, cst.Del)
# A generator's body runs late, as a function's does.
_KINDS: dict[type, str] = {cst.Annotation: "annotation", cst.GeneratorExp: "function"}


def scan(lines: list[Line], is_entry: bool) -> Outline:
    check_syntax(lines)
    with deep_recursion(lines):
        try:
            tree = cst.parse_module(join(lines) + "\n")
        except cst.ParserSyntaxError as error:
            where = lines[min(error.raw_line, len(lines)) - 1].origin
            raise SourceError(where, "the bundler cannot parse this line; rewrite it") from None
        # Positions refer to the text that LibCST writes, which may differ in its spaces.
        rows = zip(tree.code.split("\n"), lines, strict=False)
        outline = Outline([Line(text, line.origin) for text, line in rows])
        _Scanner(MetadataWrapper(tree, unsafe_skip_copy=True), outline, is_entry).scan(tree)
    return outline


class _Scanner(cst.CSTVisitor):
    def __init__(self, module: MetadataWrapper, outline: Outline, is_entry: bool) -> None:
        self.outline, self.is_entry = outline, is_entry
        self.variables = find_variables(module)
        self.positions = module.resolve(PositionProvider)
        self.contexts = module.resolve(ExpressionContextProvider)
        self.path: list[cst.CSTNode] = []  # from a top-level statement down to the present node
        self.depth: Counter[str] = Counter()  # how many of those are of each `_kind`

    def scan(self, tree: cst.Module) -> None:
        self.outline.docstring = tree.get_docstring(clean=False)
        for comment in (*tree.header, *tree.footer):
            comment.visit(self)
        for node in tree.body:
            whole = self._extent([node])
            statement = Statement(range(whole.row, whole.end[0] + 1))
            self.outline.statements.append(statement)
            match node:
                case cst.SimpleStatementLine(body=[cst.Import() | cst.ImportFrom()]):
                    statement.is_import = True
                case cst.SimpleStatementLine(body=[_]) if node is tree.body[0]:
                    statement.is_docstring = self.outline.docstring is not None
                case cst.If(test=test) if idioms.is_never_true(test, self.is_entry):
                    if node.orelse is None:
                        statement.is_dead = True
                        continue
                    self.outline.dead_bodies.append(self._extent(node.body.body))
                    node = node.with_changes(body=cst.SimpleStatementSuite([cst.Pass()]))
            node.visit(self)

    def span(self, node: cst.CSTNode) -> Span:
        start, end = self.positions[node].start, self.positions[node].end
        return Span((start.line - 1, start.column), (end.line - 1, end.column))

    def _extent(self, statements: Sequence[cst.CSTNode]) -> Span:
        """LibCST leaves a definition's decorators out of its span."""
        first = (getattr(statements[0], "decorators", None) or statements)[0]
        return Span(self.span(first).start, self.span(statements[-1]).end)

    def on_visit(self, node: cst.CSTNode) -> bool:
        self.depth[self._kind(node)] += 1
        self.path.append(node)
        return super().on_visit(node)

    def on_leave(self, original_node: cst.CSTNode) -> None:
        self.path.pop()
        self.depth[self._kind(original_node)] -= 1

    def _kind(self, node: cst.CSTNode) -> str:
        parent = self.path[-1] if self.path else None
        if type(parent) in (cst.FunctionDef, cst.Lambda) and node is getattr(parent, "body", None):
            return "function"
        if type(node) is cst.FormattedStringExpression and node.equal:
            return "echo"
        return _KINDS.get(type(node), "")

    def _enclosing(self) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
        """Each ancestor with its child, outwards, as far as the nearest definition."""
        for child, parent in pairwise(reversed(self.path)):
            if isinstance(parent, cst.FunctionDef | cst.ClassDef):
                return
            yield parent, child

    @property
    def in_function(self) -> bool:
        return self.depth["function"] > 0

    def visit_Name(self, node: cst.Name) -> None:
        if (variable := self.variables.get(node)) is None:
            return
        if not variable.is_global(node.value):
            is_member = variable.is_binding and isinstance(variable.scope, ClassScope)
            if is_member and any(isinstance(parent, _UNSURE) for parent, _ in self._enclosing()):
                self.outline.unsure_in_class[node.value] = self.span(node).row
            return
        parent = self.path[-2]
        is_defined = isinstance(parent, cst.FunctionDef | cst.ClassDef) and node is parent.name
        use = Use(
            node.value,
            self.span(node),
            list(self._attributes()),
            variable.is_local,
            in_function=self.in_function,
            is_binding=variable.is_binding,
            is_hint=self.outline.postpones_annotations and self.depth["annotation"] > 0,
            is_echoed=self.depth["echo"] > 0,
            definition=self.span(parent) if is_defined else None,
        )
        self.outline.uses.append(use)
        if use.is_binding:
            self.outline.bindings.setdefault(use.name, []).append(use)

    def _attributes(self) -> Iterator[Attribute]:
        for (node, _), (parent, _) in pairwise(chain(self._enclosing(), [(None, None)])):
            if not isinstance(node, cst.Attribute):
                return
            # Without its dot, `case config.MODE:` would capture the subject.
            if not isinstance(parent, cst.MatchValue | cst.MatchMappingElement):
                yield Attribute(node.attr.value, self.span(node), self._is_assigned(node))

    def _is_assigned(self, node: cst.Attribute) -> bool:
        return self.contexts.get(node) in (ExpressionContext.STORE, ExpressionContext.DEL)

    def visit_Attribute(self, node: cst.Attribute) -> None:
        if self._is_assigned(node):
            self.outline.assigned_attributes.add(node.attr.value)
        else:
            self.outline.read_attributes.setdefault(node.attr.value, self.span(node).row)

    def visit_Import(self, node: cst.Import) -> bool:
        self._add_imports(node, [(name, name.evaluated_name, None) for name in node.names])
        return False

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        module = "." * len(node.relative) + idioms.dotted_name(node.module)
        if isinstance(node.names, cst.ImportStar):
            self.outline.namespace_reads.append(("import *", self.span(node).row))
            self._add_imports(node, [(None, module, "*")])
        elif module == "__future__":
            # Of all its features, Python 3.13 lacks only this one.
            names = [name.evaluated_name for name in node.names]
            self.outline.postpones_annotations |= "annotations" in names
            self._add_imports(node, [])
        else:
            self._add_imports(node, [(name, module, name.evaluated_name) for name in node.names])
        return False

    def _add_imports(
        self, node: cst.CSTNode, names: list[tuple[cst.ImportAlias | None, str, str | None]]
    ) -> None:
        is_guarded = any(idioms.catches_import_error(*pair) for pair in self._enclosing())
        imports = []
        for name, module, attribute in names:
            alias = name.evaluated_alias if name else None
            bound = alias or attribute or module.partition(".")[0]
            is_global = name is not None and self.variables[name].is_global(bound)
            row = self.span(name or node).row
            imports.append(
                Import(module, attribute, alias, row, is_global, self.in_function, is_guarded)
            )
            if is_global:
                self.outline.bindings.setdefault(bound, []).append(imports[-1])
        self.outline.statements[-1].imports.append(ImportStatement(self.span(node), imports))

    def visit_Annotation(self, node: cst.Annotation) -> None:
        owner = self.path[-2]
        scopes = [each for each in self.path if isinstance(each, cst.FunctionDef | cst.ClassDef)]
        is_variable = isinstance(owner, cst.AnnAssign)
        if not (is_variable and scopes and isinstance(scopes[-1], cst.FunctionDef)):
            self.outline.annotations.append(self.span(node.annotation))
        if isinstance(owner, cst.AnnAssign) and isinstance(owner.target, cst.Name) and not scopes:
            if isinstance(owner.equal, cst.AssignEqual):
                cut = Span(self.span(owner.target).end, self.span(owner.equal).start)
                self.outline.declarations.append((cut, " "))
            else:
                self.outline.declarations.append((self.span(owner), "pass"))

    def visit_SimpleString(self, node: cst.SimpleString) -> None:
        self._add_string(node)
        row, column = self.span(node).start
        if "\n" in node.value or not (self.depth["annotation"] and self._is_type()):
            return
        variable = self.variables[next(p for p, _ in self._enclosing() if p in self.variables)]
        for found in _DOTTED_NAME.finditer(node.value, len(node.prefix)):
            start = (row, column + found.start())
            name, *attributes = (
                Attribute(word[0], Span(start, (row, start[1] + word.end())))
                for word in re.finditer(r"\w+", found[0])
            )
            if variable.is_global(name.name):
                use = Use(name.name, name.span, attributes, variable.is_local, False, is_hint=True)
                self.outline.uses.append(use)

    def _is_type(self) -> bool:
        """Whether the present string is a quoted type in an annotation."""
        for parent, _ in self._enclosing():
            if isinstance(parent, cst.Annotation):
                return True
            is_value = isinstance(parent, cst.Subscript) and idioms.holds_values(parent)
            if is_value or isinstance(parent, cst.Call | cst.BaseString):
                break
        return False

    def visit_FormattedString(self, node: cst.FormattedString) -> None:
        self._add_string(node)

    def _add_string(self, node: cst.BaseString) -> None:
        span = self.span(node)
        self.outline.string_rows.update(range(span.row + 1, span.end[0] + 1))

    def visit_Call(self, node: cst.Call) -> None:
        self._add_named_import(node)
        name = idioms.namespace_read(node, self.in_function)
        if name and self.variables[node.func].is_global(name):
            self.outline.namespace_reads.append((name, self.span(node).row))

    def visit_Subscript(self, node: cst.Subscript) -> None:
        self._add_named_import(node)

    def _add_named_import(self, node: cst.CSTNode) -> None:
        if name := idioms.imported_by_name(node):
            self.outline.named_imports.append((name, self.span(node).row))

    def visit_EmptyLine(self, node: cst.EmptyLine) -> None:
        if node.comment and DIRECTIVE.match(node.comment.value):
            self.outline.directive_rows.append(self.span(node.comment).row)
