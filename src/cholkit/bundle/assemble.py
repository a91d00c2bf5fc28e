"""The slow half of a build: link the modules, then frame, format and check the file."""

from cholkit.bundle import rules
from cholkit.bundle.embedded import EXTENSIONS
from cholkit.bundle.formatting import format_lines
from cholkit.bundle.frame import frame
from cholkit.bundle.guard import guard_gaps
from cholkit.bundle.python.finder import Finder
from cholkit.bundle.python.graph import Graph
from cholkit.bundle.python.layout import lay_out
from cholkit.bundle.python.naming import Names
from cholkit.bundle.python.refusals import check_program
from cholkit.bundle.python.rewrite import Rewriter
from cholkit.bundle.python.symbols import Symbols
from cholkit.bundle.text import Line, join


def assemble(finder: Finder, constants: dict[str, list[Line]]) -> bytes:
    """`constants` holds the assignment of each embedded name."""
    sources, for_leaderboard = finder.sources, finder.manifest.variant.for_leaderboard
    symbols = Symbols(Graph(finder), embedded_names=constants)
    check_program(symbols)
    frame_names = {*constants, *([] if for_leaderboard else ["__all__"])} - {EXTENSIONS}
    names = Names(symbols, frame_names)
    wanted = frame_names | {symbol.name for symbol in names.embedded}
    constants = {name: lines for name, lines in constants.items() if name in wanted}
    draft = frame(sources, constants, *lay_out(Rewriter(names)))

    # Origins are exact only before formatting, so these rules run on both sides of it.
    if for_leaderboard:
        rules.check_text(draft)
    lines = format_lines(draft)
    data = (join(lines) + "\n").encode()
    if for_leaderboard:
        rules.check(lines, len(data))
        sources.notes += guard_gaps(lines)
    return data
