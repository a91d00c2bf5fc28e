import pytest

from cholkit.errors import SourceError
from cholkit.formats.routes import read_route_table

TABLE = """\
version = 1
capability = 0
shared_memory = 0
route = [{ n = [1, inf], engine = "tile", settings = { size = 4 } }]
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        *(
            ("size = 4", f"size = {value}", "`route[0].settings.size` must be a whole number")
            for value in ("1.5", "true", '"4"', "-1", "[4]")
        ),
        ("n = [1, inf], ", "", "`route[0].n` is missing"),
        ("n = [", "N = [", "`route[0].N` is an unknown key; did you mean `n`?"),
        ("capability", 'axes = ["batch", "n"]\ncapability', "`axes` needs `version = 2`"),
        ("{ size = 4 }", "4", "`route[0].settings` must be a table"),
        ("route = [", "route = [1, ", "`route` must be one or more tables"),
    ],
)
def test_what_version_1_does_not_allow_is_refused(old, new, cause):
    assert read_route_table(TABLE, "a.toml", None).route(1, 1).choice.engine == "tile"
    with pytest.raises(SourceError) as refusal:
        read_route_table(TABLE.replace(old, new), "a.toml", None)
    assert f"a.toml: {cause}" in str(refusal.value)
