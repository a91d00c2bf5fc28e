"""Recognise the idioms that the bundler treats specially."""

import libcst as cst
from libcst.helpers import get_full_name_for_node

_CATCH_IMPORT_ERROR = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def last_name(node: cst.CSTNode) -> str:
    """The `c` of `a.b.c`, or nothing if the node is not a name."""
    match node:
        case cst.Name(value=name) | cst.Attribute(attr=cst.Name(value=name)):
            return name
    return ""


def dotted_name(node: cst.CSTNode | None) -> str:
    return (get_full_name_for_node(node) or "") if node else ""


def is_never_true(test: cst.BaseExpression, is_entry: bool) -> bool:
    """Whether `test` asks for a type checker, or for an imported module to be the script."""
    match test:
        case cst.BooleanOperation(left=left, operator=cst.And()):
            return is_never_true(left, is_entry)
        case cst.Comparison(
            left=left, comparisons=[cst.ComparisonTarget(operator=cst.Equal(), comparator=right)]
        ):
            return not is_entry and {_spelling(left), _spelling(right)} == {
                "__name__",
                "'__main__'",
            }
    return last_name(test) == "TYPE_CHECKING"


def _spelling(node: cst.BaseExpression) -> str:
    return repr(node.evaluated_value) if isinstance(node, cst.SimpleString) else dotted_name(node)


def catches_import_error(statement: cst.CSTNode, block: cst.CSTNode) -> bool:
    """Whether the program goes on when an import fails in `block`, a child of `statement`."""
    caught: list[cst.BaseExpression | None] = []
    match statement:
        case cst.Try() | cst.TryStar() if block is statement.body:
            for handler in statement.handlers:
                many = isinstance(handler.type, cst.Tuple) and handler.type.elements
                caught += [element.value for element in many] if many else [handler.type]
        case cst.With(items=items):
            for call in (item.item for item in items):
                if isinstance(call, cst.Call) and last_name(call.func) == "suppress":
                    caught += [argument.value for argument in call.args]
    return any(kind is None or last_name(kind) in _CATCH_IMPORT_ERROR for kind in caught)


def holds_values(hint: cst.Subscript) -> bool:
    """Whether a string between the hint's brackets stands for itself, and not for a type."""
    return last_name(hint.value) in ("Literal", "Annotated")


def namespace_read(call: cst.Call, in_function: bool) -> str | None:
    """The builtin, if the call reaches the module's variables by their names."""
    name, count = dotted_name(call.func), len(call.args)
    if not isinstance(call.func, cst.Name):
        return None
    if name == "globals" or (name in ("eval", "exec") and count == 1):
        return name
    return name if name in ("locals", "vars", "dir") and not count and not in_function else None


def imported_by_name(node: cst.CSTNode) -> str | None:
    """The start of the name that `import_module(...)` or `sys.modules[...]` is given."""
    match node:
        case cst.Call(func=function, args=[cst.Arg(value=name), *_]):
            if last_name(function) not in ("import_module", "__import__"):
                return None
        case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=name))]):
            if dotted_name(node.value) != "sys.modules":
                return None
        case _:
            return None
    while isinstance(name, cst.BinaryOperation):
        name = name.left
    match name:
        case cst.SimpleString(raw_value=text) | cst.Name(value="__name__" as text):
            return text
        case cst.FormattedString(parts=[cst.FormattedStringText(value=text), *_]):
            return text
    return None
