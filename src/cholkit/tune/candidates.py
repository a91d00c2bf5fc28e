"""The candidates file: which engines and values may be tried, and at which sizes."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from cholkit.bundle.routes import Engines, is_setting, read_limits, setting_names, with_limits
from cholkit.bundle.text import Line
from cholkit.bundle.tomlfile import Table, suggest, table_of_versions
from cholkit.grade.cases import Shape
from cholkit.routing import DEFAULT_AXES, Choice, Setting, Span

_KEYS = ("shapes", "engines", "settings")
_FORMATS = {1: (*_KEYS, "at_most_batch"), 2: (*_KEYS, "at_most")}

Box = Mapping[str, Span]  # By axis. One that it leaves out is unlimited.


@dataclass(frozen=True)
class Candidates:
    axes: tuple[str, ...]
    engines: Engines
    values: dict[str, dict[Setting, Box]]  # By setting, in the file's order, each with its limits.
    at_most: dict[str, str]  # The axis whose size caps a setting.
    shapes: list[Shape]

    def without(self, engines: Collection[str]) -> "Candidates":
        return replace(self, engines={k: v for k, v in self.engines.items() if k not in engines})

    def limits(self, choice: Choice) -> list[Box]:
        """The boxes that a shape must lie in. What the file does not list has none."""
        boxes = [self.engines[choice.engine].limits] if choice.engine in self.engines else []
        return boxes + [self.values.get(k, {}).get(value, {}) for k, value in choice.settings]

    def allows(self, choice: Choice, shape: Shape) -> bool:
        return all(self.holds(box, shape) for box in self.limits(choice))

    def holds(self, box: Box, shape: Shape) -> bool:
        return all(shape[self.axes.index(axis)] in span for axis, span in box.items())

    def start(self, engine: str, shape: Shape, like: Choice) -> Choice | None:
        """The engine with the settings that it shares with `like`, if it can serve the shape."""
        settings = []
        for name in self.engines[engine].settings:
            value = dict(like.settings).get(name, next(self._values(name, shape), None))
            if value is None:
                return None
            settings.append((name, value))
        choice = Choice(engine, tuple(settings))
        return choice if self.allows(choice, shape) else None

    def variants(self, choice: Choice, name: str, shape: Shape) -> list[Choice]:
        """`choice` with each other value of one setting."""
        settings = dict(choice.settings)
        current = self._effective(name, settings[name], shape)
        others = dict.fromkeys(value for value in self._values(name, shape) if value != current)
        found = [Choice(choice.engine, tuple({**settings, name: v}.items())) for v in others]
        return [variant for variant in found if self.allows(variant, shape)]

    def _values(self, name: str, shape: Shape) -> Iterator[Setting]:
        for value, box in self.values.get(name, {}).items():
            if self.holds(box, shape):
                yield self._effective(name, value, shape)

    def _effective(self, name: str, value: Setting, shape: Shape) -> Setting:
        if name in self.at_most and isinstance(value, int):
            return min(value, shape[self.axes.index(self.at_most[name])])
        return value


def read_candidates(
    lines: list[Line], declared: Engines, axes: tuple[str, ...] = DEFAULT_AXES
) -> Candidates:
    top = table_of_versions(lines, _FORMATS)
    version = top.get("version")
    if version == 1 and axes != DEFAULT_AXES:
        raise top.error("version", f"must be 2, since the route tables' axes are {list(axes)}")
    engines = _rivals(top, declared, axes)
    if not engines:
        raise top.error("engines", "must list at least one engine")
    settings = top.table("settings", setting_names(declared))
    names = [*settings, *(name for engine in engines.values() for name in engine.settings)]
    values = {name: _setting(settings, name, axes, version) for name in names}
    return Candidates(axes, engines, values, _caps(top, values, axes), _shapes(top, axes))


def _rivals(top: Table, declared: Engines, axes: tuple[str, ...]) -> Engines:
    """The engines that the file lists, with any limits of its own. By default, all."""
    if "engines" not in top:
        return declared
    listed = top.table("engines", declared)
    return {
        name: with_limits(declared[name], listed.table(name, ("capability", *axes)), axes)
        for name in listed
    }


def _setting(settings: Table, name: str, axes: tuple[str, ...], version: int) -> dict[Setting, Box]:
    items = settings.get(name)
    if not isinstance(items, list) or not items:
        raise settings.error(name, "must be a list of one or more values")
    values: dict[Setting, Box] = {}
    for item in settings.items(name, ("value", *axes)):
        is_limited = isinstance(item, Table)
        value = item.get("value") if is_limited else item
        where, key = (item, "value") if is_limited else (settings, name)
        if version == 1 and not (type(value) is int and value >= 0):
            raise where.error(key, f"lists {value!r}, but in version 1 it must be a whole number")
        if not is_setting(value):
            raise where.error(key, f"lists {value!r}: not a finite number, a string, true or false")
        if value in values:
            raise settings.error(name, f"lists {value} twice")
        values[value] = read_limits(item, axes) if is_limited else {}
    return values


def _caps(
    top: Table, values: Mapping[str, Collection[Setting]], axes: tuple[str, ...]
) -> dict[str, str]:
    if "at_most_batch" in top:
        key, caps = "at_most_batch", dict.fromkeys(top.strings("at_most_batch"), "batch")
    else:
        table = top.table("at_most", keys=None)
        key, caps = "at_most", {name: table.string(name) for name in table}
    for name, axis in caps.items():
        if name not in values:
            raise top.error(key, f"names {name}, which is not under [settings]")
        if axis not in axes:
            raise top.error(key, f"names {axis}, which is not an axis; {suggest(axis, axes)}")
        if any(type(value) is not int for value in values[name]):
            raise top.error(key, f"names {name}, whose values are not all whole numbers")
    return caps


def _shapes(top: Table, axes: tuple[str, ...]) -> list[Shape]:
    def is_shape(item: object) -> bool:
        sizes = item if isinstance(item, list) else []
        return len(sizes) == len(axes) and all(type(x) is int and x > 0 for x in sizes)

    items = top.get("shapes") if "shapes" in top else []
    if not isinstance(items, list) or not all(map(is_shape, items)):
        raise top.error("shapes", f"must be a list of [{', '.join(axes)}], whole numbers from 1")
    return list(map(tuple, items))
