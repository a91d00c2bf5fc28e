"""Which names in a module are global variables: LibCST's analysis, with its gaps closed."""

from dataclasses import dataclass

import libcst as cst
from libcst.metadata import (
    Access,
    ClassScope,
    ComprehensionScope,
    ExpressionContext,
    ExpressionContextProvider,
    MetadataWrapper,
    Scope,
    ScopeProvider,
)
from libcst.metadata.scope_provider import LocalScope, ScopeVisitor


@dataclass(frozen=True)
class Variable:
    """One mention of a variable."""

    scope: Scope
    is_binding: bool
    access: Access | None = None  # of a read in a class's body, where the order matters

    def is_local(self, name: str) -> bool:
        assignment = next(iter(self.scope[name]), None)  # All are in one scope.
        return assignment is not None and isinstance(assignment.scope, LocalScope)

    def is_global(self, name: str) -> bool:
        if self.access and name in self.scope.assignments:
            # Until a class has bound a name, it reads the global one.
            self.access.record_assignments(name)
            return all(each.scope is not self.scope for each in self.access.referents)
        return not isinstance(self.scope, LocalScope) or not self.is_local(name)


def find_variables(module: MetadataWrapper) -> dict[cst.CSTNode, Variable]:
    """An entry for each name that is a variable, each name in an import, and each annotation."""
    provider = ScopeProvider()
    with provider.resolve(module):
        visitor = _Visitor(provider)
        module.module.visit(visitor)
    return visitor.variables


class _Visitor(ScopeVisitor):
    def __init__(self, provider: ScopeProvider) -> None:
        super().__init__(provider)
        self.variables: dict[cst.CSTNode, Variable] = {}

    def _bind(self, name: cst.Name, scope: Scope) -> None:
        scope.record_assignment(name.value, name)
        self.variables[name] = Variable(scope, is_binding=True)

    def on_visit(self, node: cst.CSTNode) -> bool:
        match node:
            case cst.Call() | cst.Subscript() | cst.SimpleString() | cst.ConcatenatedString():
                return True  # LibCST would look for types in strings, and find too many.
            case cst.FunctionDef(name=name) | cst.ClassDef(name=name) | cst.TypeAlias(name=name):
                self.variables[name] = Variable(self.scope, is_binding=True)
            case cst.Import(names=[*aliases]) | cst.ImportFrom(names=[*aliases]):
                self.variables |= dict.fromkeys(aliases, Variable(self.scope, is_binding=True))
            case cst.Annotation():  # For the names that it holds in quotes.
                self.variables[node] = Variable(self.scope, is_binding=False)
            case cst.Global(names=items):
                for item in items:
                    self.variables[item.name] = Variable(self.scope, is_binding=False)
            # LibCST takes a pattern's captures and keywords for reads.
            case (
                cst.MatchAs(name=cst.Name() as name)
                | cst.MatchStar(name=cst.Name() as name)
                | cst.MatchMapping(rest=cst.Name() as name)
            ):
                self._bind(name, self.scope)
            case cst.MatchKeywordElement(pattern=pattern):
                pattern.visit(self)
                return False
            case cst.NamedExpr(target=cst.Name() as name):
                scope = self.scope
                while isinstance(scope, ComprehensionScope):
                    scope = scope.parent
                self._bind(name, scope)
            case cst.AnnAssign(target=cst.Name(), value=None) if isinstance(self.scope, ClassScope):
                node.annotation.visit(self)
                return False
        return super().on_visit(node)

    def leave_Call(self, original_node: cst.Call) -> None:
        pass

    def leave_Subscript(self, original_node: cst.Subscript) -> None:
        pass

    def visit_Name(self, node: cst.Name) -> None:
        if node in self.variables or node.value in ("True", "False", "None"):
            return
        context = self.provider.get_metadata(ExpressionContextProvider, node, None)
        if context in (ExpressionContext.STORE, ExpressionContext.DEL):
            self._bind(node, self.scope)
        elif isinstance(self.scope, ClassScope):
            access = Access(node, self.scope, is_annotation=False, is_type_hint=False)
            self.variables[node] = Variable(self.scope, is_binding=False, access=access)
        else:
            self.variables[node] = Variable(self.scope, is_binding=False)
