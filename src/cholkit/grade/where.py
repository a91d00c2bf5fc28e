"""`--where KEY=VALUE`: chooses cases by their values."""

from collections.abc import Iterable, Sequence

from cholkit.formats.cases import Case


class Where:
    """A case must have, for every key that was named, one of the values that were given for it."""

    def __init__(self, conditions: Iterable[tuple[str, str]]) -> None:
        self._wanted: dict[str, list[str]] = {}
        for key, value in conditions:
            self._wanted.setdefault(key, []).append(value)

    @staticmethod
    def parse(text: str) -> tuple[str, str]:
        key, sign, value = (part.strip() for part in text.partition("="))
        if not (key and sign):
            raise ValueError(f"{text!r} is not KEY=VALUE, such as n=4096")
        return key, value

    def select(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if all(self._holds(key, case) for key in self._wanted)]

    def explain_miss(self, cases: Sequence[Case]) -> str:
        """What none of the cases has, and what they have instead."""
        keys = dict.fromkeys(key for case in cases for key in case)
        for key in self._wanted:
            if any(self._holds(key, case) for case in cases):
                continue
            if key not in keys:
                return f"the key {key}; the keys are {', '.join(keys)}"
            values = dict.fromkeys(str(case.get(key, "''")) for case in cases)
            return f"{self._condition(key)}; the values of {key} are {', '.join(values)}"
        return " together with ".join(map(self._condition, self._wanted))

    def _holds(self, key: str, case: Case) -> bool:
        return _plain(case.get(key, "")) in map(_plain, self._wanted[key])

    def _condition(self, key: str) -> str:
        return f"{key}={' or '.join(self._wanted[key])}"


def _plain(value: object) -> str:
    """So that `true` finds `True`, and `[1,2]` finds `[1, 2]`."""
    return str(value).replace(" ", "").lower()
