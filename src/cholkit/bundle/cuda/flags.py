"""Read nvcc's flags, in each of the ways that it lets one be spelt."""

import re
from collections.abc import Iterable, Iterator

from cholkit.bundle.text import Line

# Torch hands flags to a shell, so one string may hold several. Commas separate a list's items.
_WORD = re.compile(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""")
_FORWARDING = re.compile(r"^(-Xcompiler|--compiler-options)=")
_MAY_TOUCH_VALUE = ("-I", "-D", "-isystem", "-iquote", "-idirafter")


def include_folders(flags: Iterable[Line]) -> list[Line]:
    """In the order in which the compiler searches them."""
    flags = list(flags)
    kinds = ("-iquote",), ("-I", "--include-path"), ("-isystem", "--system-include", "-idirafter")
    return [folder for names in kinds for folder in _values(flags, names)]


def forced_includes(flags: Iterable[Line]) -> list[Line]:
    return list(_values(flags, ("-include", "--pre-include")))


def defined_macros(flags: Iterable[Line]) -> list[Line]:
    values = _values(flags, ("-D", "--define-macro"))
    return [Line(re.split(r"\W", text, maxsplit=1)[0], origin) for text, origin in values]


def _values(flags: Iterable[Line], names: tuple[str, ...]) -> Iterator[Line]:
    is_value = False  # Whether an item without a dash belongs to one of these options.
    for text, origin in flags:
        for word in _WORD.findall(text):
            for item in re.split(r"[,\s]+(?=-)|,", _FORWARDING.sub("", re.sub("[\"']", "", word))):
                if item.startswith("-"):
                    name = next((name for name in names if _is_option(item, name)), "")
                    is_value, item = bool(name), item.removeprefix(name).lstrip("= ")
                if is_value and item:
                    yield Line(item, origin)


def _is_option(item: str, name: str) -> bool:
    return item.startswith(name) if name in _MAY_TOUCH_VALUE else item.split("=")[0] == name
