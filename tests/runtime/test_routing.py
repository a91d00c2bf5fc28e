import pytest

from cholkit.routing import parse_route_table, table_for_card
from runtime.embedded import ROUTE_TABLES

TABLES = {name: parse_route_table(text) for name, text in ROUTE_TABLES.items()}
EXAMPLE = """
version = 1
capability = 0
shared_memory = 0
route = [
    { n = [1, 64], batch = [8, inf], engine = "resident" },
    { n = [1, 100], engine = "triton" },
]
"""


@pytest.mark.parametrize(
    ("batch", "n", "engine"), [(8, 64, "resident"), (7, 64, "triton"), (8, 65, "triton")]
)
def test_the_first_route_that_holds_both_sizes_wins(batch, n, engine):
    assert parse_route_table(EXAMPLE).route(batch, n).choice.engine == engine


def test_a_gap_names_the_shape():
    with pytest.raises(LookupError, match="'batch': 2, 'n': 101"):
        parse_route_table(EXAMPLE).route(2, 101)


def test_a_missing_size_names_the_axes():
    with pytest.raises(TypeError, match=r"each of \('batch', 'n'\), and got \(2,\)"):
        parse_route_table(EXAMPLE).route(2)


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="version 3"):
        parse_route_table(EXAMPLE.replace("version = 1", "version = 3"))


@pytest.mark.parametrize(
    ("capability", "shared_memory", "name"),
    [
        (90, 232448, "sm_90"),
        (100, 232448, "sm_90"),
        (80, 166912, "portable"),
        (120, 101376, "portable"),
    ],
)
def test_a_card_gets_a_table_that_fits(capability, shared_memory, name):
    assert table_for_card(TABLES.values(), capability, shared_memory) is TABLES[name]


def test_a_card_that_no_table_fits_is_named():
    with pytest.raises(LookupError, match="capability 80 and 166912 bytes"):
        table_for_card([TABLES["sm_90"]], 80, 166912)


def test_shipped_routes_keep_to_their_engines_sizes():
    routes = [route for table in TABLES.values() for route in table.routes]
    assert max(r.spans["n"].last for r in routes if r.choice.engine == "resident") == 256
    assert min(r.spans["n"].first for r in routes if ("fast", 1) in r.choice.settings) == 512
