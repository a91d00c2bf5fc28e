from cholkit.bundle.routes import Choice
from cholkit.bundle.text import split
from cholkit.tune.candidates import read_candidates
from runtime.routing import parse_route_table

ENGINES = {
    "resident": [],
    "dataflow": ["height", "group", "fast"],
    "wide": ["width", "group"],
    "triton": [],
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
CANDIDATES = read_candidates(split(CANDIDATES_TEXT, "candidates.toml"), ENGINES)


def choice(engine, **settings):
    return Choice(engine, tuple(settings.items()))


def dataflow(height=2, group=16, fast=0):
    return choice("dataflow", height=height, group=group, fast=fast)


def served(text, batch, n):
    """What the submission's own router makes of a table."""
    route = parse_route_table(text).route(batch, n)
    return choice(route.engine, **route.settings)
