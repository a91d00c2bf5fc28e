"""Which include guards are certainly set at a line, whichever way the conditions fall."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass
class _Branch:
    is_open: bool = True


class Guards:
    """A key is a guard's macro, or a file with `#pragma once`. Each step takes constant time."""

    def __init__(self) -> None:
        self._top = _Branch()
        # Each open branch, with the one for whose rest a header read in it counts as read.
        self._open = [(self._top, self._top)]
        self._set_in: dict[str | Path, _Branch] = {}
        # The headers that define a macro as their guard. None stands for any other definition.
        self._definers: dict[str, set[Path | None]] = defaultdict(set)
        self._ever_undefined: set[str] = set()

    @property
    def is_conditional(self) -> bool:
        return self._open[-1][1] is not self._top

    def is_set(self, key: str | Path) -> bool:
        return key in self._set_in and self._set_in[key].is_open

    def open_branch(self) -> None:
        branch = _Branch()
        self._open.append((branch, branch))

    def open_guard(self, macro: str, header: Path) -> None:
        """The branch that holds all of a header, and which starts by defining `macro`."""
        branch, outer = _Branch(), self._open[-1][1]
        # A guard that was undefined once may have been so since an earlier copy was read.
        self._set_in[macro] = branch if macro in self._ever_undefined else outer
        # If only this header defines its guard, the compiler reads the body here or has read it
        # before. Either way, what the body includes is there afterwards.
        self._open.append((branch, outer if self._definers[macro] <= {header} else branch))

    def close_branch(self) -> None:
        self._open.pop()[0].is_open = False

    def set_once(self, file: Path) -> None:
        if not self.is_set(file):
            self._set_in[file] = self._open[-1][1]

    def define(self, macro: str, as_guard_of: Path | None = None) -> None:
        self._definers[macro].add(as_guard_of)

    def undefine(self, macro: str) -> None:
        self._set_in.pop(macro, None)
        self._ever_undefined.add(macro)
