"""The candidates file: which engines and values may be tried, and for which n."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from cholkit.bundle.routes import Engines, read_span, setting_names, with_limits
from cholkit.bundle.text import Line
from cholkit.bundle.tomlfile import Table, versioned_table
from cholkit.grade.cases import Shape
from cholkit.routing import Choice, Setting, Span

VERSION = 1


@dataclass(frozen=True)
class Candidates:
    engines: Engines
    values: dict[str, dict[Setting, Span]]  # By setting, in the file's order, each with its n.
    at_most_batch: list[str]
    shapes: list[Shape]

    def without(self, engines: Collection[str]) -> "Candidates":
        return replace(self, engines={k: v for k, v in self.engines.items() if k not in engines})

    def limits(self, choice: Choice) -> list[Span]:
        """The ranges that n must lie in. What the file does not list has none."""
        spans = [self.engines[choice.engine].n] if choice.engine in self.engines else []
        return spans + [self.values.get(k, {}).get(value, Span()) for k, value in choice.settings]

    def allows(self, choice: Choice, n: float) -> bool:
        return all(n in span for span in self.limits(choice))

    def start(self, engine: str, shape: Shape, like: Choice) -> Choice | None:
        """The engine with the settings that it shares with `like`, if it can serve the shape."""
        settings = []
        for name in self.engines[engine].settings:
            value = dict(like.settings).get(name, next(self._values(name, shape), None))
            if value is None:
                return None
            settings.append((name, value))
        choice = Choice(engine, tuple(settings))
        return choice if self.allows(choice, shape[1]) else None

    def variants(self, choice: Choice, name: str, shape: Shape) -> list[Choice]:
        """`choice` with each other value of one setting."""
        settings = dict(choice.settings)
        current = self._effective(name, settings[name], shape)
        others = dict.fromkeys(value for value in self._values(name, shape) if value != current)
        found = [Choice(choice.engine, tuple({**settings, name: v}.items())) for v in others]
        return [variant for variant in found if self.allows(variant, shape[1])]

    def _values(self, name: str, shape: Shape) -> Iterator[Setting]:
        for value, span in self.values.get(name, {}).items():
            if shape[1] in span:
                yield self._effective(name, value, shape)

    def _effective(self, name: str, value: Setting, shape: Shape) -> Setting:
        return min(int(value), shape[0]) if name in self.at_most_batch else value


def read_candidates(lines: list[Line], declared: Engines) -> Candidates:
    top = versioned_table(lines, VERSION, ("shapes", "at_most_batch", "engines", "settings"))
    engines = _rivals(top, declared)
    if not engines:
        raise top.error("engines", "must list at least one engine")
    settings = top.table("settings", setting_names(declared))
    names = [*settings, *(name for engine in engines.values() for name in engine.settings)]
    values = {name: _setting(settings, name) for name in names}
    at_most_batch = top.strings("at_most_batch") if "at_most_batch" in top else []
    for name in at_most_batch:
        if name not in values:
            raise top.error("at_most_batch", f"names {name}, which is not under [settings]")
    return Candidates(engines, values, at_most_batch, _shapes(top))


def _rivals(top: Table, declared: Engines) -> Engines:
    """The engines that the file lists, with any limits of its own. By default, all."""
    if "engines" not in top:
        return declared
    listed = top.table("engines", declared)
    return {
        name: with_limits(declared[name], listed.table(name, ("capability", "n")))
        for name in listed
    }


def _setting(settings: Table, name: str) -> dict[Setting, Span]:
    items = settings.get(name)
    if not isinstance(items, list) or not items:
        raise settings.error(name, "must be a list of one or more values")
    values: dict[Setting, Span] = {}
    for item in settings.items(name, ("value", "n")):
        if isinstance(item, Table):
            value, span = item.whole_number("value"), _sizes(item)
        elif type(item) is int and item >= 0:
            value, span = item, Span()
        else:
            raise settings.error(name, f"lists {item!r}, but a value must be a whole number")
        if value in values:
            raise settings.error(name, f"lists {value} twice")
        values[value] = span
    return values


def _sizes(table: Table) -> Span:
    return read_span(table, "n") if "n" in table else Span()


def _shapes(top: Table) -> list[Shape]:
    items = top.get("shapes") if "shapes" in top else []
    if not isinstance(items, list) or not all(map(_is_shape, items)):
        raise top.error("shapes", "must be a list of [batch, n], both whole numbers from 1")
    return [(batch, n) for batch, n in items]


def _is_shape(item: object) -> bool:
    return isinstance(item, list) and len(item) == 2 and all(type(x) is int and x > 0 for x in item)
