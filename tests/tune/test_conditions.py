"""A verdict is reused only under the conditions that gave it."""

import pytest

from cholkit.tune import tuner
from tests.tune.helpers import served

pytestmark = pytest.mark.usefixtures("requests")

TIMEOUT = {"error": "no answer within 30 s", "timed_out": True, "spoilt": True}
DEATH = {"error": "the process was killed", "died": True, "spoilt": True}
NO_MEMORY = {"error": "OutOfMemoryError: out of memory"}
NOT_BUILT = {"error": "LookupError: not in this build"}
RAISES = {"error": "CompilationError: no such instruction"}
WRONG = {"error": "mismatch", "wrong": True}


@pytest.fixture
def winner(tune, project, requests, monkeypatch):
    """Tunes 2x8, with `reply` in answer to the requests of that kind for that size."""
    converse = tuner.converse

    def run(*options, size=None, kind="time", reply=None, machine=None):
        def altered(dialogue):
            answer = yield next(dialogue)
            answer |= machine or {}
            while True:
                try:
                    request, limit = dialogue.send(answer)
                except StopIteration:
                    return
                answer = yield request, limit
                if (
                    request["kind"] == kind
                    and request["choices"][0]["settings"].get("size") == size
                ):
                    answer = reply or answer

        monkeypatch.setattr(tuner, "converse", lambda *a: converse(*a[:2], altered(a[2])))
        result = tune("--shape", "2x8", "--output", project / "out.toml", *options)
        assert result.exit_code == 0, result.output
        return dict(served((project / "out.toml").read_text(), 2, 8).settings)["size"]

    return run


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("check", TIMEOUT),
        ("check", DEATH),
        ("check", NOT_BUILT),
        ("time", NO_MEMORY),
        ("time", RAISES),
    ],
)
def test_an_incumbent_that_could_not_be_timed_stays_and_is_tried_again(winner, kind, reply):
    assert winner(size=1, kind=kind, reply=reply) == 1
    assert winner() == 4


@pytest.mark.parametrize(("kind", "reply"), [("check", WRONG), ("time", WRONG), ("check", RAISES)])
def test_an_incumbent_that_cannot_serve_the_shape_gives_way(winner, kind, reply):
    assert winner(size=1, kind=kind, reply=reply) == 4


def test_a_timeout_holds_until_the_limit_is_longer(winner):
    assert winner(size=4, reply=TIMEOUT) == 3
    assert winner() == 3
    assert winner("--timeout", 31) == 4
    assert winner() == 4


@pytest.mark.parametrize("compiler", ["triton", "nvcc"])
def test_a_discard_holds_until_a_compiler_changes(winner, requests, compiler):
    assert winner(size=4, reply=RAISES) == 3
    assert winner() == 3
    requests.clear()
    assert winner(machine={compiler: "99.0"}) == 4
    assert sum(request["kind"] == "time" for request in requests) >= 7  # No time is reused either.


def test_a_lack_of_memory_is_held_against_nobody(winner):
    assert winner(size=4, reply=NO_MEMORY) == 3
    assert winner() == 4


WRONG_AT_32 = """
right = tile
def tile(data, size, fast):
    return right(data, size, fast) * (2 if size == {} and data.shape[-1] == 32 else 1)
"""


def test_a_winner_is_checked_again_when_its_route_reaches_more_tests(tune, project, monkeypatch):
    monkeypatch.setattr("cholkit.tune.target.Target.shapes", lambda target: [(1, 64)])
    table, lines = project / "out.toml", WRONG_AT_32.format(4)
    tune("--shape", "1x36", "--shape", "1x33", "--output", table, lines=lines)
    assert dict(served(table.read_text(), 1, 36).settings)["size"] == 4
    tune("--shape", "1x36", "--output", table)
    assert all(dict(served(table.read_text(), 1, n).settings)["size"] != 4 for n in (32, 36))


def test_an_incumbent_is_not_checked_on_tests_that_another_route_serves(tune, project, monkeypatch):
    monkeypatch.setattr("cholkit.tune.target.Target.shapes", lambda target: [(1, 64)])
    table = project / "routes/sm_90.toml"
    small = '{ n = [1, 32], engine = "triton", settings = { replay = 0 } }, '
    text = table.read_text().replace("route = [", f"route = [{small}")
    table.write_text(text.replace("size = 1, fast = 0", "size = 4, fast = 1"))
    assert "no rival won" in tune("--shape", "1x36", lines=WRONG_AT_32.format(4)).stdout
