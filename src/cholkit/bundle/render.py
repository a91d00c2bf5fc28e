"""Frame the parts of a project with the template, then format the result."""

import difflib
import json
import traceback
from pathlib import PurePath

import black
import jinja2
from black.mode import TargetVersion

from cholkit.bundle.cuda import inline_includes
from cholkit.bundle.flatten import check_not_a_script, import_block, section
from cholkit.bundle.manifest import Manifest
from cholkit.bundle.modules import find_modules, parse_python
from cholkit.bundle.names import check_names, top_level_names
from cholkit.bundle.routes import check_route_tables
from cholkit.bundle.text import Line, join, line_number, raw_string, read_lines, relative_name
from cholkit.errors import Location, SourceError
from cholkit.paths import builtin_project

TEMPLATE = "templates/submission.py.j2"
LIBRARY_TEMPLATE = "templates/library.py.j2"

# Fixed here, so that neither a project's settings nor the running Python changes the bytes.
_STYLE = black.Mode(target_versions={TargetVersion.PY311}, line_length=100)


def render(manifest: Manifest) -> list[Line]:
    """The whole file, not yet formatted."""
    modules = find_modules(manifest)
    constants = _constants(manifest)
    check_names(modules, manifest.embedded, constants)
    entry = next(m for m in modules if m.path == relative_name(manifest.root, manifest.entry))
    for name, listed_at in manifest.variant.exports.items():
        if name not in top_level_names(entry):
            why = f", which {listed_at} exports" if listed_at else ""
            raise SourceError(Location(entry.path), f"the entry module must define `{name}`{why}")
    for module in modules:
        if module is not entry:
            check_not_a_script(module)

    directives = [
        Line(f"#!POPCORN {key} {value.text}", value.origin)
        for key, value in (("leaderboard", manifest.leaderboard), ("gpu", manifest.gpu))
    ]
    imports = import_block(modules)
    sections = [lines for lines in map(section, modules) if lines]
    template = _read_template(manifest)
    text = _fill(
        template,
        directives=join(directives),
        imports=join(imports),
        exports=json.dumps(list(manifest.variant.exports), ensure_ascii=False),
        constants={name: join(lines) for name, lines in constants.items()},
        modules=[join(lines) for lines in sections],
    )
    return _trace(text, template, [directives, imports, *constants.values(), *sections])


def format_lines(draft: list[Line]) -> list[Line]:
    """`draft` through black. A rewritten line takes the origin of the lines that it replaced."""
    parse_python(draft)
    texts = black.format_str(join(draft) + "\n", mode=_STYLE).removesuffix("\n").split("\n")
    # Blank lines are left out of the comparison: runs of them would match in the wrong places.
    before = [line for line in draft if line.text.strip()]
    after = [row for row, text in enumerate(texts) if text.strip()]
    matcher = difflib.SequenceMatcher(
        a=[line.text.strip() for line in before], b=[texts[row].strip() for row in after]
    )
    origins = {
        row: before[max(0, min(source, end - 1))].origin
        for _, start, end, first, last in matcher.get_opcodes()
        for source, row in enumerate(after[first:last], start)
    }
    return [Line(text, origins.get(row, Location(TEMPLATE))) for row, text in enumerate(texts)]


def _constants(manifest: Manifest) -> dict[str, list[Line]]:
    """The assignments that stand in for the embedded module, by name."""
    constants = {}
    if manifest.variant.for_leaderboard:
        gpu = manifest.gpu
        constants["TARGET_GPU"] = [Line(f'TARGET_GPU = "{gpu.text}"', gpu.origin)]
    for name, path in (("CUDA_SOURCE", manifest.cuda_source), ("CPP_SOURCE", manifest.cpp_source)):
        if path is not None:
            lines = inline_includes(manifest.root, path, manifest.variant)
            if not lines:
                raise SourceError(Location(relative_name(manifest.root, path)), "holds no code")
            constants[name] = raw_string(f"{name} = ", lines)
    if manifest.route_tables is not None:
        files = [read_lines(manifest.root, path) for path in manifest.route_tables]
        tables = [line for lines in files for line in _route(lines)]
        check_route_tables(files, manifest.engines)
        frame = Location(TEMPLATE)
        constants["ROUTE_TABLES"] = [Line("ROUTE_TABLES = {", frame), *tables, Line("}", frame)]
    return constants


def _route(lines: list[Line]) -> list[Line]:
    name = PurePath(lines[0].origin.path).stem
    return raw_string(f"    {json.dumps(name, ensure_ascii=False)}: ", lines, ",")


def _read_template(manifest: Manifest) -> list[Line]:
    name = TEMPLATE if manifest.variant.for_leaderboard else LIBRARY_TEMPLATE
    owner = manifest.root if (manifest.root / name).is_file() else builtin_project()
    return read_lines(owner, manifest.variant.source(owner / name))


def _fill(template: list[Line], **values: object) -> str:
    # Sources go in as values, never as template text: `{{1}, {2}}` is valid C++.
    jinja = jinja2.Environment(
        loader=jinja2.DictLoader({}),  # makes an `include` a template error, not a TypeError
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    try:
        return jinja.from_string(join(template)).render(values)
    except Exception as error:  # An expression in a template may raise anything.
        # Jinja rewrites tracebacks so that their frames hold the template's line numbers.
        frames = traceback.extract_tb(error.__traceback__)
        rows = [frame.lineno for frame in frames if frame.filename in ("<template>", "<unknown>")]
        where = Location(template[0].origin.path, rows[-1] if rows else None)
        cause = error.message if isinstance(error, jinja2.TemplateError) else error
        raise SourceError(where, f"template error: {cause}") from None


def _trace(text: str, template: list[Line], parts: list[list[Line]]) -> list[Line]:
    """Give each rendered line its origin: one of the `parts`, or else the template."""
    literal = {line.text: line.origin for line in template}
    frame = Location(template[0].origin.path)
    lines = [Line(row, literal.get(row, frame)) for row in text.split("\n")]
    for part in parts:
        offset = f"\n{text}\n".find(f"\n{join(part)}\n")
        if offset >= 0:
            start = line_number(text, offset) - 1
            lines[start : start + len(part)] = part
    return lines
