"""What the bundler needs to know about one module's text. Rows and columns count from 0."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cholkit.bundle.text import Line


class Span(NamedTuple):
    start: tuple[int, int]
    end: tuple[int, int]

    @property
    def row(self) -> int:
        return self.start[0]


@dataclass(frozen=True)
class Attribute:
    name: str
    span: Span  # from the start of the dotted name
    is_assigned: bool = False


@dataclass(frozen=True)
class Use:
    """A mention of a global variable, outside an import."""

    name: str
    span: Span
    attributes: list[Attribute]  # those that follow the name, and could be merged into it
    is_local: Callable[[str], bool]  # whether another name, written here, would not be global
    in_function: bool
    is_binding: bool = False
    is_hint: bool = False  # part of an annotation that is not evaluated
    is_echoed: bool = False  # its spelling is part of a result, as in f"{x=}"
    definition: Span | None = None  # of the function or class that it names

    @property
    def row(self) -> int:
        return self.span.row


@dataclass(frozen=True, eq=False)
class Import:
    """`import MODULE as ALIAS`, or one name of `from MODULE import ATTRIBUTE as ALIAS`."""

    module: str  # with the leading dots of a relative import
    attribute: str | None
    alias: str | None
    row: int
    is_global: bool
    in_function: bool
    is_guarded: bool  # by a handler of ImportError

    @property
    def name(self) -> str:
        """The variable that it binds."""
        return self.alias or self.attribute or self.module.partition(".")[0]


@dataclass(frozen=True)
class ImportStatement:
    span: Span
    imports: list[Import]


@dataclass
class Statement:
    """A line or a block at the top level."""

    rows: range  # from its first decorator
    is_import: bool = False  # and nothing else
    is_docstring: bool = False  # and nothing else
    is_dead: bool = False  # an `if` that never runs in the bundle
    imports: list[ImportStatement] = field(default_factory=list)  # at any depth


@dataclass
class Outline:
    lines: list[Line]
    docstring: str | None = None
    statements: list[Statement] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    bindings: dict[str, list[Use | Import]] = field(default_factory=dict)  # of global variables
    dead_bodies: list[Span] = field(default_factory=list)  # of such an `if` that has an `else`
    directive_rows: list[int] = field(default_factory=list)  # the `#!POPCORN` comments
    string_rows: set[int] = field(default_factory=set)  # the rows that start inside a string

    postpones_annotations: bool = False
    annotations: list[Span] = field(default_factory=list)  # those that Python keeps
    # For each annotated global, the text to cut if the module's code moves into a function.
    declarations: list[tuple[Span, str]] = field(default_factory=list)

    read_attributes: dict[str, int] = field(default_factory=dict)  # each with a row
    assigned_attributes: set[str] = field(default_factory=set)
    # Names that a class binds on some paths only, so that it may read the global instead.
    unsure_in_class: dict[str, int] = field(default_factory=dict)
    namespace_reads: list[tuple[str, int]] = field(default_factory=list)  # such as `globals()`
    named_imports: list[tuple[str, int]] = field(default_factory=list)  # as by `import_module`

    @property
    def imports(self) -> list[Import]:
        return [each for top in self.statements for line in top.imports for each in line.imports]

    @property
    def has_code(self) -> bool:
        return not all(top.is_dead or top.is_docstring for top in self.statements)
