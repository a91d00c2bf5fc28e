"""An entry's calls of `load_inline`, and which of their arguments can leave it."""

import ast
from dataclasses import dataclass, field

from cholkit.imported_names import ImportedNames
from cholkit.init.constants import (
    Constant,
    Constants,
    Definition,
    NotConstant,
    Piece,
    Text,
    variable,
)

# By argument of `load_inline`: its key in submission.toml.
SOURCES = {"cuda_sources": "source", "cpp_sources": "bindings"}
OPTIONS = {
    "functions": "functions",
    "extra_cuda_cflags": "flags",
    "extra_cflags": "cpp_flags",
    "extra_ldflags": "link_flags",
}

_POSITIONAL = ("name", "cpp_sources", "cuda_sources")  # The next differs between torch's versions.
_LOAD_INLINE = "torch.utils.cpp_extension.load_inline"

Note = tuple[int, str]  # With its line.


@dataclass(eq=False)
class Call:
    node: ast.Call
    arguments: dict[str, ast.expr]
    moved: dict[str, Constant] = field(default_factory=dict)  # Empty if the whole call stays.
    notes: list[Note] = field(default_factory=list)

    def keep(self, key: str, cause: str) -> None:
        """Options cannot go without their texts, nor one text without the other."""
        if key in OPTIONS:
            self.moved.pop(key, None)
            self.notes.append((self.arguments[key].lineno, f"`{key}` stays: it {cause}"))
        else:
            self.moved.clear()
            self.notes = [(self.node.lineno, f"this `load_inline` stays whole: `{key}` {cause}")]

    def text(self, key: str) -> Text:
        """A source, joined as torch joins it."""
        value = self.moved[key].value
        if isinstance(value, Text):
            return value
        return Text([each for item in value for each in (Piece("\n", None), *item.pieces)][1:])

    def option(self, key: str) -> list[str]:
        value = self.moved[key].value
        return [str(value)] if isinstance(value, Text) else list(map(str, value))


def find_calls(tree: ast.Module, constants: Constants) -> list[Call]:
    """In the order of the file. Each has every argument that is constant as moved."""
    imported = ImportedNames(tree)
    found = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    found.sort(key=lambda node: (node.lineno, node.col_offset))
    return [_read(node, constants) for node in found if imported.dotted(node.func) == _LOAD_INLINE]


def _read(node: ast.Call, constants: Constants) -> Call:
    arguments = dict(zip(_POSITIONAL, node.args, strict=False))
    call = Call(node, arguments | {each.arg or "**": each.value for each in node.keywords})
    if (
        "**" in call.arguments
        or len(node.args) > len(_POSITIONAL)
        or any(isinstance(each, ast.Starred) for each in node.args)
    ):
        call.keep("cuda_sources", "may come with arguments that are not named")
        return call
    for key in (*OPTIONS, *SOURCES):
        given = call.arguments.get(key)
        try:
            if given and not (isinstance(given, ast.Constant) and given.value is None):
                call.moved[key] = constants.evaluate(given)
        except NotConstant as error:
            call.keep(key, str(error))
            if key in SOURCES:
                return call
    for key in [key for key in call.moved if key in OPTIONS]:
        # The file gives torch no empty list, and torch does not take one as it takes none.
        if not call.moved[key].value:
            del call.moved[key]
        elif not all(map(str.isidentifier if key == "functions" else bool, call.option(key))):
            call.keep(key, "holds an item that submission.toml does not take")
    if "cuda_sources" not in call.moved or not str(call.text("cuda_sources")).strip():
        call.keep("cuda_sources", "is missing or empty")
    return call


def keep_what_others_read(
    calls: list[Call], constants: Constants
) -> dict[Definition, tuple[Call, str]]:
    """Leave in the entry each argument whose variables serve other code too.

    A variable that holds a whole source need not hold it back, since it can be set from the moved
    text. Those are returned, each with its source.
    """
    while True:
        moved = [(call, key, each) for call in calls for key, each in call.moved.items()]
        leaving = {use for _, _, constant in moved for use in constant.reads}
        aliases: dict[Definition, tuple[Call, str]] = {}
        for call, key, constant in moved:
            for definition in constant.reads.values():
                if not (
                    others := [use for use in constants.uses(definition) if use not in leaving]
                ):
                    continue
                if key in SOURCES and _is_embedded_whole(definition, call.text(key), constants):
                    aliases[definition] = call, key
                elif key in call.moved:
                    name, line = variable(definition), others[0].lineno
                    call.keep(key, f"reads `{name}`, and so does line {line}")
        if len(moved) == sum(len(call.moved) for call in calls):
            return aliases


def _is_embedded_whole(definition: Definition, source: Text, constants: Constants) -> bool:
    assert definition.value
    value, text = constants.evaluate(definition.value).value, str(source)
    # The bundler puts a line break at either end, and other code could tell if that were new.
    return isinstance(value, Text) and str(value) == text and text[:1] == text[-1:] == "\n"
