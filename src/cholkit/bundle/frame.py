"""Put the parts of a project into the template that frames the file."""

import json

import jinja2

from cholkit.bundle.sources import Sources
from cholkit.bundle.templating import TIME_LIMIT_S, template_error
from cholkit.bundle.text import Line, join, read_lines
from cholkit.bundle.timelimit import cpu_limit
from cholkit.errors import Location
from cholkit.paths import builtin_project

TEMPLATE = "templates/submission.py.j2"
LIBRARY_TEMPLATE = "templates/library.py.j2"


def frame(
    sources: Sources,
    constants: dict[str, list[Line]],
    imports: list[Line],
    sections: list[list[Line]],
) -> list[Line]:
    """The whole file, not yet formatted."""
    manifest = sources.manifest
    directives = [
        Line(f"#!POPCORN {key} {value.text}", value.origin)
        for key, value in (manifest.directives | {"gpu": manifest.gpu}).items()
    ]
    template = _read_template(sources)
    text = _fill(
        template,
        directives=join(directives),
        imports=join(imports),
        exports=json.dumps(list(manifest.variant.exports), ensure_ascii=False),
        constants={name: join(lines) for name, lines in constants.items()},
        modules=[join(lines) for lines in sections],
    )
    parts = [directives, imports, *constants.values(), *sections]
    return _trace(text, template, [part for part in parts if part])


def _read_template(sources: Sources) -> list[Line]:
    manifest = sources.manifest
    name = TEMPLATE if manifest.variant.for_leaderboard else LIBRARY_TEMPLATE
    owner = manifest.root if (manifest.root / name).is_file() else builtin_project()
    path = manifest.variant.source(owner / name)
    sources.paths.add(path)
    return read_lines(owner, path)


def _fill(template: list[Line], **values: object) -> str:
    # Sources go in as values, never as template text: `{{1}, {2}}` is valid C++.
    jinja = jinja2.Environment(
        loader=jinja2.DictLoader({}),  # makes an `include` a template error, not a TypeError
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    try:
        with cpu_limit(TIME_LIMIT_S):
            return jinja.from_string(join(template)).render(values)
    except Exception as error:  # An expression in a template may raise anything.
        name = template[0].origin.path
        raise template_error(error, {"<template>": name, "<unknown>": name}, name) from None


def _trace(text: str, template: list[Line], parts: list[list[Line]]) -> list[Line]:
    """Give each rendered line its origin: one of the `parts`, or else the template."""
    literal = {line.text: line.origin for line in template}
    whole = Location(template[0].origin.path)
    lines = [Line(row, literal.get(row, whole)) for row in text.split("\n")]
    text, offset, row = f"\n{text}\n", 0, 0
    for part in parts:
        wanted = f"\n{join(part)}\n"
        found = text.find(wanted, offset)
        if found < 0:  # A project's own template may change the order.
            found, offset, row = text.find(wanted), 0, 0
        if found >= 0:
            offset, row = found, row + text.count("\n", offset, found)
            lines[row : row + len(part)] = part
    return lines
