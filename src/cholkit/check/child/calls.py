"""The calls that lead the file to its kernels: the board's cases, and those that are declared."""

import ast
import gc
import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from cholkit.check.sites import Site

_TENSOR = re.compile(r"(?P<dtype>\w+)\[(?P<shape>[\d,\s]*)\]")


class BadSignature(Exception):
    """Its message says what is wrong with one of `[signatures]`."""


def distinct_cases(cases: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """With their labels. A seed changes only values, which the stand-in GPU does not have."""
    labels = ("; ".join(f"{k}: {v}" for k, v in case.items() if k != "seed") for case in cases)
    yield from dict(zip(labels, cases, strict=True)).items()


def call_with_case(module: Any, case: dict[str, Any]) -> None:
    from cholkit.check.child.gpu import drawing_inputs  # Here, because it imports torch.

    arguments = {key: tuple(each) if type(each) is list else each for key, each in case.items()}
    with drawing_inputs():
        data = importlib.import_module("reference").generate_input(**arguments)
    module.custom_kernel(data)


def call_as_declared(file: Path, name: str, signature: dict[str, Any]) -> None:
    found = [each.__globals__[name] for each in _functions_of(file) if name in each.__globals__]
    if not found:
        raise LookupError(f"the file defines no `{name}`")
    arguments = {key: _argument(value) for key, value in signature.items()}
    if type(function := found[0]).__module__.startswith("triton"):
        function = function[(1,)]
    elif {"_dsl_cls", "_dsl_object"} & set(dir(getattr(function, "__wrapped__", None))):
        convert = importlib.import_module("cutlass.cute.runtime").from_dlpack
        for key, value in arguments.items():
            if hasattr(value, "__dlpack__"):
                arguments[key] = convert(value, assumed_align=16)
    function(**arguments)


def _argument(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_argument, value))
    if not isinstance(value, str):
        return value
    prefix, _, name = value.partition(".")
    if package := {"tl": "triton.language", "cutlass": "cutlass", "torch": "torch"}.get(prefix):
        if not hasattr(module := importlib.import_module(package), name):
            raise BadSignature(f"{package} has no `{name}`")
        return getattr(module, name)
    if not (tensor := _TENSOR.fullmatch(value)):
        return value
    import torch

    if not isinstance(dtype := getattr(torch, tensor["dtype"], None), torch.dtype):
        raise BadSignature(f"`{tensor['dtype']}` is not a dtype of torch's, such as float32")
    shape = [int(size) for size in re.findall(r"\d+", tensor["shape"])]
    return torch.empty(shape, dtype=dtype, device="meta")


def call_load_inline(file: Path, site: Site) -> None:
    """Makes a call that the file keeps for later, if its arguments need nothing local."""
    assert isinstance(site.node, ast.Call)
    callee = ast.Name("load_inline", ast.Load())
    call = ast.copy_location(ast.Call(callee, site.node.args, site.node.keywords), site.node)
    nodes = (node for part in (*call.args, *call.keywords) for node in ast.walk(part))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    for function in _functions_of(file):
        code = function.__code__
        local = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        if any(line == site.line for *_, line in code.co_lines()) and not names & local:
            load_inline = importlib.import_module("torch.utils.cpp_extension").load_inline
            program = compile(ast.fix_missing_locations(ast.Expression(call)), file, "eval")
            eval(program, function.__globals__ | {"load_inline": load_inline})
            return


def _functions_of(file: Path) -> list[FunctionType]:
    """They lead to the namespaces of a bundle's modules, which `sys.modules` need not list."""
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    return [each for each in functions if each.__code__.co_filename == str(file)]
