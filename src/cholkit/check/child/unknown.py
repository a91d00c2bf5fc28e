"""What only a GPU could tell the file. Nothing is judged on a guess at it."""

from collections.abc import Iterable
from typing import NoReturn

_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_USES = "getattr call bool int float index len iter getitem setitem neg eq ne lt le gt ge format"


class NeedsGpu(BaseException):
    """The file asks for such a thing. No `except Exception` hides this."""


class Unknown:
    """The result of a function that was not run. The file may only drop it or pass it on."""

    def __init__(self, function: str) -> None:
        self._function = function

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise NeedsGpu(f"the result of `{self._function}` needs a GPU")


for _name in (*_USES.split(), *(side + name for name in _OPERATORS.split() for side in ("", "r"))):
    setattr(Unknown, f"__{_name}__", Unknown.refuse)


def refuse_unknown(arguments: Iterable[object]) -> None:
    """A compiler would call one a wrong argument."""
    for argument in arguments:
        if type(argument) is Unknown:
            argument.refuse()
