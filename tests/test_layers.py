"""No package or top-level module of cholkit imports itself by way of others."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import cholkit


def imported(path, package):
    """The dotted names that a file imports, at its top or in a function."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


def find_cycle(root):
    needs = {}
    for path in root.rglob("*.py"):
        parts = path.relative_to(root.parent).with_suffix("").parts
        names = imported(path, list(parts[:-1]))
        others = {name[1] for name in names if name[0] == root.name and name[1:]}
        needs.setdefault(parts[1], set()).update(others - {parts[1]})
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_cholkit_has_no_cycle():
    assert find_cycle(Path(cholkit.__file__).parent) is None


@pytest.mark.parametrize("line", ["import top.a.x", "from top import a", "from .a.x import y"])
def test_a_cycle_through_a_function_would_be_found(tmp_path, line):
    (tmp_path / "top/a").mkdir(parents=True)
    (tmp_path / "top/a/x.py").write_text("from ..b import f")
    (tmp_path / "top/b.py").write_text(f"def f():\n    {line}")
    assert set(find_cycle(tmp_path / "top")) == {"a", "b"}
