"""The places in a file that hold GPU code. Each must be compiled, or be reported as unchecked."""

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from cholkit.imported_names import ImportedNames

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Kind(StrEnum):
    TRITON = "Triton kernel"
    CUTE = "CuTe kernel"
    HELION = "Helion kernel"
    TORCH_COMPILE = "use of torch.compile"
    CUDA_TEXT = "CUDA text"
    LOAD_INLINE = "call of load_inline"


@dataclass(frozen=True)
class Site:
    kind: Kind
    line: int  # A function's is that of its first decorator, as in its code object.
    node: ast.expr | _Function
    name: str = ""  # A function's `__qualname__`.

    def describe(self, file: str) -> str:
        return " ".join(filter(None, ("the", self.kind, self.name, f"at {file}:{self.line}")))


class Survey:
    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        imported = ImportedNames(self.tree)
        self.packages, self._dotted = imported.packages, imported.dotted
        self.strings = [
            (node.value, node)
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]
        sites = sorted(self._sites(self.tree, ""), key=lambda site: site.line)
        # A Triton function that another one names is compiled as a part of that.
        callers: dict[str, set[Site]] = defaultdict(set)
        for site in (site for site in sites if site.kind is Kind.TRITON):
            for name in self._functions_named(site.node):
                callers[name].add(site)
        self.sites = [
            site
            for site in sites
            if site.kind is not Kind.TRITON or callers[site.name.rpartition(".")[2]] <= {site}
        ]

    def _functions_named(self, kernel: ast.AST) -> set[str]:
        """Neither `tl.sort`, `x.sort` nor a variable `sort` means the file's kernel `sort`."""
        nodes = list(ast.walk(kernel))
        other = {"triton", *(node.arg for node in nodes if isinstance(node, ast.arg))}
        other |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        names = (self._dotted(node).split(".") for node in nodes)
        return {parts[-1] for parts in names if parts[0] not in other}

    def _sites(self, root: ast.AST, prefix: str) -> Iterator[Site]:
        waiting = list(ast.iter_child_nodes(root))
        while waiting:
            match node := waiting.pop():
                case ast.Expr(ast.Constant()):  # A docstring.
                    continue
                case ast.FunctionDef(name="_compile_extension") if self.load_build:
                    continue
                case ast.ClassDef():
                    yield from self._sites(node, f"{prefix}{node.name}.")
                    continue
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    for kind in filter(None, map(self._language, node.decorator_list)):
                        yield Site(kind, node.decorator_list[0].lineno, node, prefix + node.name)
                    yield from self._sites(node, f"{prefix}{node.name}.<locals>.")
                    continue
                case ast.Constant(str(text)) if "__global__" in text and "{" in text:
                    yield Site(Kind.CUDA_TEXT, node.lineno, node)
                case ast.Call() if self._dotted(node.func).endswith("cpp_extension.load_inline"):
                    yield Site(Kind.LOAD_INLINE, node.lineno, node)
                case ast.Attribute() | ast.Name() if self._dotted(node) == "torch.compile":
                    yield Site(Kind.TORCH_COMPILE, node.lineno, node)
            waiting += ast.iter_child_nodes(node)

    def _language(self, decorator: ast.expr) -> Kind | None:
        name = self._dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
        match name.partition(".")[0], name.rpartition(".")[2]:
            case "triton", "jit":
                return Kind.TRITON
            case "cutlass", "kernel":
                return Kind.CUTE
            case "helion", "kernel" | "jit":
                return Kind.HELION
        return None

    @functools.cached_property
    def load_build(self) -> ast.FunctionDef | None:
        """The function through which cholkit's loader builds, if the file carries the loader."""
        for node in ast.walk(self.tree):
            match node:
                case ast.FunctionDef("load_build", ast.arguments(args=[ast.arg("spec"), *_])):
                    return node
        return None
