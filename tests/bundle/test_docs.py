"""The manual shows only settings that exist."""

import re
import tomllib
from pathlib import Path

import pytest

from cholkit.bundle import schema

ROOT = Path(__file__).resolve().parents[2]
MANUAL = "".join(page.read_text() for page in sorted(ROOT.glob("docs/bundler*.md")))
BLOCKS = [tomllib.loads(text) for text in re.findall(r"(?s)```toml\n(.*?)```", MANUAL)]
EXAMPLES = [block for block in BLOCKS if "route" not in block]  # test_axes.py builds the table.


def sections(example):
    yield schema.Settings, example
    yield schema.Python, example.get("python", {})
    yield schema.Cuda, example.get("cuda", {})
    for model, tables in [
        (schema.CudaExtension, example.get("cuda", {}).get("extensions", {})),
        (schema.Profile, example.get("profiles", {})),
        (schema.Engine, example.get("engines", {})),
    ]:
        yield from ((model, table) for table in tables.values())


def test_every_key_in_an_example_exists():
    shown = [(model, key) for each in EXAMPLES for model, table in sections(each) for key in table]
    assert shown and [key for model, key in shown if key not in model.model_fields] == []


def test_the_engines_in_the_examples_are_our_own():
    ours = tomllib.loads((ROOT / "submission.toml").read_text())["routes"]["engines"]
    shown = [each["routes"]["engines"] for each in EXAMPLES if "engines" in each.get("routes", {})]
    assert shown and all(engines.items() <= ours.items() for engines in shown)


@pytest.mark.parametrize("model", [schema.Python, schema.Cuda, schema.Profile, schema.Engine])
def test_every_key_is_documented(model):
    assert [key for key in model.model_fields if not re.search(rf"[`.]{key}[`.]", MANUAL)] == []
