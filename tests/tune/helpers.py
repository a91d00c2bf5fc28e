from cholkit.formats.candidates import read_candidates
from cholkit.formats.routes import Engine
from cholkit.routing import Choice, parse_route_table

ENGINES = {
    "resident": Engine(settings=[]),
    "dataflow": Engine(settings=["height", "group", "fast"]),
    "wide": Engine(settings=["width", "group"]),
    "triton": Engine(settings=[]),
}
CANDIDATES_TEXT = """\
version = 1
at_most_batch = ["group"]

[engines]
resident = { n = [1, 256] }
dataflow = {}
wide = {}
triton = {}

[settings]
height = [2, 1]
group = [16, 1, 4, 64]
fast = [0, { value = 1, n = [512, inf] }]
width = [{ value = 2048, n = [2049, inf] }, { value = 512, n = [513, inf] }]
"""
CANDIDATES = read_candidates(CANDIDATES_TEXT, "candidates.toml", ENGINES)


def choice(engine, **settings):
    return Choice(engine, tuple(settings.items()))


def dataflow(height=2, group=16, fast=0):
    return choice("dataflow", height=height, group=group, fast=fast)


def served(text, batch, n):
    """What the submission's own router makes of a table."""
    return parse_route_table(text).route(batch, n).choice
