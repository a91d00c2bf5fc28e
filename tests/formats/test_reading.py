import pytest

from cholkit.errors import SourceError
from cholkit.formats.reading import Section, Stored, from_json, from_toml, read_text


class Row(Section):
    size: int


class Sheet(Stored, Section):
    VERSION = 2

    rows: list[Row]

    @classmethod
    def upgrade(cls, document, version):
        return {"rows": [{"size": size} for size in document["sizes"]]}


class Pair(Stored):
    pair: tuple[int, int]


def test_an_older_version_is_upgraded():
    sheet = from_toml(Sheet, "version = 1\nsizes = [3]", "a.toml")
    assert sheet == Sheet(version=2, rows=[Row(size=3)])


@pytest.mark.parametrize(
    "text, message",
    [
        ("version = 2\nrows = [{size = 1}, {sise = 2}]", "`rows[1].sise` is an unknown key; did"),
        ("version = 2\nrows = [{size = true}]", "`rows[0].size` must be a whole number, not True"),
        ("version = 2", "`rows` is missing"),
        ("version = 3\nnew = 1", "`version` is 3, and this cholkit reads only 1 or 2"),
        ("version = true", "`version` is True"),
        ("verison = 2", "`verison` is an unknown key; did you mean `version`?"),
        ("version = 2\nrows = " + "[" * 1000 + "]" * 1000, "its lists or tables are nested too"),
        ("version = 2\nrows" + ".a" * 1000 + " = 1", "its lists or tables are nested too"),
        ("version = " + "9" * 5000, "invalid TOML: Exceeds the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_names_the_file_and_the_key(text, message):
    with pytest.raises(SourceError) as caught:
        from_toml(Sheet, text, "a.toml")
    assert str(caught.value).startswith(f"a.toml: {message}")


def test_json_with_a_byte_order_mark_loads(tmp_path):
    (path := tmp_path / "a.json").write_text('{"version": 1, "pair": [1, 2]}', "utf-8-sig")
    assert from_json(Pair, read_text(path), "a.json").pair == (1, 2)


@pytest.mark.parametrize(
    "text, message",
    [("[]", "must hold a JSON object"), ("{", "invalid JSON"), ("[" * 10**5, "too deeply")],
    ids=["list", "cut", "deep"],
)
def test_what_is_no_json_object_is_refused(text, message):
    with pytest.raises(SourceError, match=message):
        from_json(Pair, text, "a.json")
