"""A route table's file, and the engines that it may name."""

# ruff: noqa: RUF012  # Pydantic copies a default for each instance.

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from cholkit.formats.reading import (
    Document,
    Section,
    Stored,
    Text,
    fault,
    from_toml,
    refuse_unknown,
    suggest,
)
from cholkit.routing import (
    DEFAULT_AXES,
    ROUTE_FORMATS,
    ROUTE_KEYS,
    Choice,
    Route,
    RouteTable,
    Span,
    as_axes,
    as_setting,
    as_span,
    parse_route_table,
)

Box = Mapping[str, Span]  # By axis. One that it leaves out is unlimited.
Count = Annotated[int, Field(ge=0)]
Value = Annotated[Any, AfterValidator(as_setting)]


class Limited(Section, extra="allow"):
    """A table whose other keys are axes, each with a range of sizes."""

    __pydantic_extra__: dict[str, Annotated[Span, PlainValidator(as_span)]]

    @property
    def limits(self) -> Box:
        return self.__pydantic_extra__


class Engine(Limited):
    """What a project declares of an engine. The limits say where the tuner may try it."""

    settings: list[str] = []
    capability: Count = 0

    @model_validator(mode="before")
    @classmethod
    def _from_list_or_table(cls, given: object) -> object:
        if isinstance(given, list):
            return {"settings": given}
        if not isinstance(given, dict):
            raise ValueError("must be a table, or a list of its settings")
        # The axes are known only once the tables are read, so a range is taken for one until then.
        refuse_unknown([key for key in given if not _is_numbers(given[key])], cls.model_fields)
        return given


Engines = dict[str, Engine]


def _is_numbers(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], int | float)


def setting_names(engines: Engines) -> list[str]:
    return sorted({name for engine in engines.values() for name in engine.settings})


class _Route(Limited):
    engine: Text
    settings: dict[str, Value] = {}

    @model_validator(mode="after")
    def _is_declared(self, info: ValidationInfo[Engines | None]) -> "_Route":
        if (engines := info.context) is not None:
            if self.engine not in engines:
                cause = f"names an unknown engine, {self.engine}; {suggest(self.engine, engines)}"
                raise fault(cause, "engine")
            refuse_unknown(self.settings, engines[self.engine].settings, "settings")
            for name in engines[self.engine].settings:
                if name not in self.settings:
                    raise fault("is missing", "settings", name)
        return self


class RouteTableFile(Stored, Section):
    VERSION = max(ROUTE_FORMATS)

    axes: Annotated[tuple[str, ...], PlainValidator(as_axes)]
    capability: Count
    shared_memory: Count
    route: list[_Route]

    @classmethod
    def upgrade(cls, document: Document, version: int) -> Document:
        if "axes" in document:
            raise fault("needs `version = 2`", "axes")
        rows = document.get("route")
        for index, row in enumerate(rows if isinstance(rows, list) else ()):
            if not isinstance(row, dict):
                continue  # The model refuses it.
            refuse_unknown(row, (*DEFAULT_AXES, *ROUTE_KEYS), "route", index)
            if "n" not in row:
                raise fault("is missing", "route", index, "n")
            settings = row.get("settings")
            for name, value in settings.items() if isinstance(settings, dict) else ():
                if type(value) is not int or value < 0:
                    cause = f"must be a whole number, 0 or more, in version 1, not {value!r:.60}"
                    raise fault(cause, "route", index, "settings", name)
        return {"axes": list(DEFAULT_AXES), **document}

    @field_validator("route", mode="before")
    @classmethod
    def _has_known_keys(cls, rows: object, info: ValidationInfo[Engines | None]) -> object:
        if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
            raise ValueError("must be one or more tables, each headed [[route]]")
        for index, row in enumerate(rows):
            refuse_unknown(row, (*info.data.get("axes", ()), *ROUTE_KEYS), index)
        return rows


def read_route_table(text: str, name: str, engines: Engines | None) -> RouteTable[Route]:
    """Without `engines`, any engine and any setting may be named."""
    from_toml(RouteTableFile, text, name, context=engines)
    table = parse_route_table(text)
    if engines is None:
        return table
    return replace(table, routes=[_in_declared_order(route, engines) for route in table.routes])


def _in_declared_order(route: Route, engines: Engines) -> Route:
    """Templates see the settings in this order."""
    engine, given = route.choice.engine, dict(route.choice.settings)
    settings = tuple((name, given[name]) for name in engines[engine].settings)
    return Route(route.spans, Choice(engine, settings))
