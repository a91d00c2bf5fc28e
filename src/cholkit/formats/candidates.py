"""The candidates file: which engines and values may be tried, and at which sizes."""

# ruff: noqa: RUF012  # Pydantic copies a default for each instance.

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from cholkit.formats.cases import Shape
from cholkit.formats.reading import (
    Document,
    Section,
    Stored,
    fault,
    from_toml,
    refuse_unknown,
    suggest,
)
from cholkit.formats.routes import Box, Count, Engine, Engines, Limited, Value, setting_names
from cholkit.routing import DEFAULT_AXES, Choice, Setting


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


class _Project(NamedTuple):
    """The validators' context."""

    engines: Engines
    axes: tuple[str, ...]


class _OnAxes(Limited):
    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: object, info: ValidationInfo[_Project]) -> object:
        if isinstance(given, dict):
            refuse_unknown(given, (*cls.model_fields, *info.context.axes))
        return given


class _Rival(_OnAxes):
    capability: Count | None = None

    def applied_to(self, engine: Engine) -> Engine:
        capability = engine.capability if self.capability is None else self.capability
        return engine.model_copy(update={"capability": capability, **self.limits})


class _Option(_OnAxes):
    value: Value

    @model_validator(mode="before")
    @classmethod
    def _from_bare_value(cls, given: object) -> object:
        return given if isinstance(given, dict) else {"value": given}


def _distinct(options: list[_Option]) -> list[_Option]:
    if not options:
        raise ValueError("must be a list of one or more values")
    seen = set()
    for option in options:
        if option.value in seen:
            raise ValueError(f"lists {option.value} twice")
        seen.add(option.value)
    return options


def _shape(sizes: list[int], info: ValidationInfo[_Project]) -> list[int]:
    if len(sizes) != len(info.context.axes):
        raise ValueError(f"must be [{', '.join(info.context.axes)}], a size for each axis")
    return sizes


class CandidatesFile(Stored, Section):
    VERSION = 2

    shapes: list[Annotated[list[Annotated[int, Field(ge=1)]], AfterValidator(_shape)]] = []
    engines: dict[str, _Rival] | None = None  # By default, all that are declared.
    settings: dict[str, Annotated[list[_Option], AfterValidator(_distinct)]] = {}
    at_most: dict[str, str] = {}

    @classmethod
    def upgrade(cls, document: Document, version: int) -> Document:
        rest = dict(document)
        names = rest.pop("at_most_batch", [])
        caps = dict.fromkeys(map(str, names), "batch") if isinstance(names, list) else names
        return {"at_most": caps, **rest}

    @model_validator(mode="after")
    def _fits_the_project(self, info: ValidationInfo[_Project]) -> "CandidatesFile":
        declared, axes = info.context
        refuse_unknown(self.engines or (), declared, "engines")
        refuse_unknown(self.settings, setting_names(declared), "settings")
        if not (rivals := self.rivals(declared)):
            raise fault("must list at least one engine", "engines")
        for name in setting_names(rivals):
            if name not in self.settings:
                raise fault("is missing", "settings", name)
        for name, axis in self.at_most.items():
            if name not in self.settings:
                raise fault(f"names {name}, which is not under [settings]", "at_most")
            if axis not in axes:
                raise fault(f"names {axis}, which is not an axis; {suggest(axis, axes)}", "at_most")
            if any(type(option.value) is not int for option in self.settings[name]):
                raise fault(f"names {name}, whose values are not all whole numbers", "at_most")
        return self

    def rivals(self, declared: Engines) -> Engines:
        if self.engines is None:
            return declared
        return {name: rival.applied_to(declared[name]) for name, rival in self.engines.items()}


def read_candidates(
    text: str, name: str, declared: Engines, axes: tuple[str, ...] = DEFAULT_AXES
) -> Candidates:
    file = from_toml(CandidatesFile, text, name, context=_Project(declared, axes))
    values = {key: {x.value: x.limits for x in options} for key, options in file.settings.items()}
    shapes = list(map(tuple, file.shapes))
    return Candidates(axes, file.rivals(declared), values, file.at_most, shapes)
