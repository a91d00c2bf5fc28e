"""What a file's absolute imports bring in, wherever in the file they stand."""

import ast


class ImportedNames:
    def __init__(self, tree: ast.Module) -> None:
        self.packages: set[str] = set()  # Their top-level names.
        self._aliases: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                self._add(node)

    def dotted(self, node: ast.AST) -> str:
        """The full name that an expression spells, such as `cutlass.cute.kernel`."""
        names: list[str] = []
        while isinstance(node, ast.Attribute):
            names, node = [node.attr, *names], node.value
        if not isinstance(node, ast.Name):
            return ""
        return ".".join([self._aliases.get(node.id, node.id), *names])

    def _add(self, node: ast.Import | ast.ImportFrom) -> None:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            self.packages.add((prefix + alias.name).partition(".")[0])
            if prefix or alias.asname:
                self._aliases[alias.asname or alias.name] = prefix + alias.name
