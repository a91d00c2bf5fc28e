"""`settings_of` in templates, and the `Dispatcher` that a bundle may import."""

import runpy
from types import SimpleNamespace

import pytest
import torch

from cholkit.bundle.build import bundle
from cholkit.errors import CholkitError

TABLE = 'version = 2\naxes = ["size"]\ncapability = {}\nshared_memory = 0\nroute = [{}]\n'
ROUTE = '{{ size = [1, {}], engine = "scan", settings = {{ block = {}, grid = {} }} }},'
FILES = {
    "submission.toml": """\
version = 1
leaderboard = "x"
gpu = "H100"
python = { entry = "entry.py.j2", embedded = "embedded" }

[routes]
directory = "routes"
candidates = "candidates.toml"
engines.scan = { settings = ["block", "grid"], size = [1, inf] }
""",
    "candidates.toml": "version = 2\nsettings = { block = [64, 32], grid = [1, 2] }\n",
    "routes/any.toml": TABLE.format(0, ROUTE.format(9, 32, 1) + ROUTE.format("inf", 32, 2)),
    "routes/sm_90.toml": TABLE.format(90, ROUTE.format("inf", 96, 1)),
    "entry.py.j2": """\
from cholkit.dispatch import Dispatcher
from embedded import ROUTE_TABLES

BLOCKS = {{ settings_of("scan", "block") }}
PAIRS = {{ settings_of("scan", "block", "grid") | length }}
custom_kernel = Dispatcher(ROUTE_TABLES, {"scan": lambda data, **s: s}, lambda data: (len(data),))
""",
}


@pytest.fixture
def built(tmp_path):
    def build(profile=None, old="", new=""):
        (tmp_path / "routes").mkdir(exist_ok=True)
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
        (tmp_path / "built.py").write_bytes(bundle(tmp_path, profile))
        return SimpleNamespace(**runpy.run_path(str(tmp_path / "built.py")))

    return build


@pytest.mark.parametrize(
    ("profile", "blocks", "pairs"), [(None, [32, 96], 3), ("tune", [64, 32, 96], 6)]
)
@pytest.mark.slow
def test_only_the_build_for_tuning_holds_the_candidates(built, profile, blocks, pairs):
    names = built(profile)
    assert ([each["block"] for each in names.BLOCKS], names.PAIRS) == (blocks, pairs)


def test_a_list_reaches_templates_and_engines_as_a_tuple(built):
    names = built("tune", "block = 32", "block = [32, 8]")
    assert [each["block"] for each in names.BLOCKS] == [64, 32, (32, 8), 96]
    assert names.custom_kernel(range(9))["block"] == (32, 8)


@pytest.mark.parametrize(("major", "routed"), [(8, [(32, 1), (32, 2)]), (10, [(96, 1), (96, 1)])])
def test_the_dispatcher_follows_the_cards_table(built, monkeypatch, major, routed):
    card = SimpleNamespace(name="a card", major=major, minor=0, shared_memory_per_block_optin=0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: card)
    dispatcher = built().custom_kernel
    assert [tuple(dispatcher(range(size)).values()) for size in (9, 10)] == routed
    assert dispatcher.engine(0, "other", {}) is None


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('("scan", "block")', '("scna")', "j2:4: template error: there is no engine scna; did you"),
        ('("scan", "block")', '("scan", "blok")', "scan has no setting blok; did you mean"),
        ("grid = [1, 2]", f"grid = {list(range(400))}", "1,200 combinations of block, grid"),
        ('"], size =', '"], n =', "scan has a range of `n`, which is not an axis; known: size"),
    ],
    ids=["engine", "setting", "too many", "axis"],
)
def test_a_mistake_is_named(built, old, new, cause):
    with pytest.raises(CholkitError) as caught:
        built("tune", old, new)
    assert cause in str(caught.value)
