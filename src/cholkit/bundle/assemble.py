"""The slow half of a build: lay the modules out, then frame, format and check the file."""

from cholkit.bundle import rules
from cholkit.bundle.embedded import EXTENSIONS
from cholkit.bundle.formatting import format_lines
from cholkit.bundle.frame import frame
from cholkit.bundle.guard import guard_gaps
from cholkit.bundle.python.branches import lay_out_branches
from cholkit.bundle.python.flat import lay_out_flat
from cholkit.bundle.python.flatness import why_not_flat
from cholkit.bundle.python.program import Program
from cholkit.bundle.python.refusals import check_program
from cholkit.bundle.text import Line, join
from cholkit.stamp import stamped

NOT_FLAT = "so the file keeps the modules apart"


def assemble(program: Program, constants: dict[str, list[Line]]) -> bytes:
    """`constants` holds the assignment of each embedded name."""
    sources, for_leaderboard = program.sources, program.manifest.variant.for_leaderboard
    if not _may_use(program, EXTENSIONS):
        constants = {name: lines for name, lines in constants.items() if name != EXTENSIONS}
    check_program(program, constants)
    if obstacle := why_not_flat(program, constants):
        sources.notes.append("{}: {}, {}".format(*obstacle, NOT_FLAT))
        draft = frame(sources, constants, [], lay_out_branches(program, constants))
    else:
        draft = frame(sources, constants, *lay_out_flat(program))

    # Origins are exact only before formatting, so these rules run on both sides of it.
    if for_leaderboard:
        rules.check_text(draft)
    lines = format_lines(draft)
    data = stamped((join(lines) + "\n").encode())
    if for_leaderboard:
        rules.check(lines, len(data))
        sources.notes += [*guard_gaps(lines), *rules.precision_advice(draft)]
    return data


def _may_use(program: Program, name: str) -> bool:
    """Whether a module imports that embedded name, or the whole module that holds it."""
    asked = {
        None if each.submodule else each.attribute
        for module in program.modules
        for each in module.imports
        if (given := each.submodule or each.source) and given.found.is_embedded
    }
    return bool(asked & {name, "*", None}) and any(name in each.text for each in program.modules)
