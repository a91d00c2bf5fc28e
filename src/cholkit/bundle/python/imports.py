"""Write the imports of packages from outside the project."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from cholkit.bundle.text import Line
from cholkit.errors import Location


@dataclass(frozen=True)
class OutsideImport:
    source: str | None  # the module after `from`
    name: str  # with any `as`
    origin: Location = field(compare=False)
    # Whether its variable has no other value, so that doing it again changes nothing.
    is_repeatable: bool = field(compare=False)

    @property
    def module(self) -> str:
        return self.source or self.name

    def __str__(self) -> str:
        return f"from {self.source} import {self.name}" if self.source else f"import {self.name}"


def import_lines(imports: Iterable[OutsideImport]) -> list[Line]:
    """The imports in their order. Neighbours from one module share a statement."""
    lines = []
    for source, neighbours in groupby(imports, lambda each: each.source):
        *others, last = group = list(neighbours)
        if source is None or not others or any(each.name == "*" for each in group):
            lines += [Line(str(each), each.origin) for each in group]
        else:
            # A name a line keeps each one's origin. Black joins the lines again.
            lines.append(Line(f"from {source} import (", others[0].origin))
            lines += [Line(f"    {each.name},", each.origin) for each in others]
            lines.append(Line(f"    {last.name})", last.origin))
    return lines


def import_block(imports: list[OutsideImport]) -> list[Line]:
    """The usual groups. Only the standard library is sorted: other packages may mind the order."""
    future = [each for each in imports if each.module == "__future__"]
    others = [each for each in imports if not _is_standard(each)]
    standard = [each for each in imports if _is_standard(each) and each not in future]
    standard.sort(key=lambda each: (each.source or "", each.name))
    block: list[Line] = []
    for group in filter(None, (future, standard, others)):
        block += [*([Line("", group[0].origin)] if block else []), *import_lines(group)]
    return block


def _is_standard(each: OutsideImport) -> bool:
    return each.module.split()[0].partition(".")[0] in sys.stdlib_module_names
