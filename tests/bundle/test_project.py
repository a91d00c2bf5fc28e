"""submission.toml, route tables, templates, and files as editors save them."""

import codecs
import os
import shutil

import pytest

from cholkit.bundle.build import bundle
from cholkit.bundle.manifest import load_manifest
from cholkit.errors import CholkitError


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "version = 1",
            "version = 2\nnovelty = 1",
            "`version` is 2, and this cholkit reads only 1",
        ),
        ("version", "verison", "did you mean `version`?"),
        ("leaderboard", "leaderbord", "did you mean `leaderboard`?"),
        ('"B200"', '"B200 H100"', "`gpu` must be a single name"),
        ("version = 1", 'version = "1"', "`version` is '1', and"),
        ("gpu = ", "gpu =\xa0", "the line holds a no-break space"),
        ("cholesky", "cholesky.", "must be a single name"),
        ("cholesky", "Cholesky", "must be in lower case"),
        ('"B200"', "200", "`gpu` must be a string, not 200"),
        ('"B200"', "B200", "submission.toml:3: invalid TOML"),
        ('entry = "app/entry.py"', "", "`python.entry` is missing"),
        ("app/entry.py", "app/gone.py", "app/gone.py, which is not a file"),
        ("app/entry.py", "cu/api.cu", "must name a .py file"),
        ('embedded = "app.embedded"', 'packages = "torch"', "`python.packages` must be a list"),
        ("[cuda]", "[cdua]", "did you mean `cuda`?"),
        ("bindings =", "zzz =", "`cuda.zzz` is an unknown key; known: bindings, functions"),
        ('source = "cu/api.cu"', "", "`cuda.source` is missing"),
        ("[routes]", 'flags = ["-O3", 3]\n[routes]', "`cuda.flags[1]` must be a string"),
        ("[routes]", 'include_dirs = ["gone"]\n[routes]', "gone, which is not a directory"),
        ("[routes]", 'defines = { "A B" = 1 }\n[routes]', "must be an identifier"),
        ("[routes]", '[cuda.defines]\nA = "1\\n2"\n[routes]', "or one line of text"),
        ("[routes]", "[cuda.extensions.b]\n[routes]", "`cuda.extensions.b.source` is missing"),
        ("[routes]", 'extensions.main.source = "cu/api.cu"\n[routes]', "has the name of"),
        ("[routes]", "[variables]\nroute_tables = 1\n[routes]", "that cholkit gives"),
        ("[python]", "variables = 1\n[python]", "`variables` must be a table"),
        ("[routes]", 'embed = ["mian"]\n[routes]', "`cuda.embed` names mian, which is not an"),
        ("[routes]", 'cpp_flags = ["-O2"]\n[routes]', "`cuda.cpp_flags` needs `load_inline"),
        ("[routes]", 'functions = ["a b"]\n[routes]', "`cuda.functions[0]` must be an identifier"),
        ("[python]", f"variables.a = {'[' * 400}{']' * 400}\n[python]", "nested too deeply"),
        ('"routes"', '"routes"\nengines.tile.m = [1, 2]', "`m`, which is not an axis"),
        ('"routes"', '"routes"\nengines.tile.setings = []', "did you mean `settings`?"),
        ('"routes"', '"gone"', "gone, which is not a directory"),
        ('"routes"', '"cu"', "cu, which holds no .toml file"),
        ('"routes"', '"routes"\n[routes.engines]\ntile = 1', "`routes.engines.tile` must be"),
    ],
)
def test_a_mistake_in_the_manifest_is_located(project, old, new, cause):
    project.replace("submission.toml", old, new)
    message = project.refusal()
    assert message.startswith("submission.toml:")
    assert cause in message


def test_a_project_needs_only_an_entry(project):
    manifest = 'version = 1\nleaderboard = "sum"\ngpu = "L4"\npython.entry = "app/entry.py"\n'
    project.write({"submission.toml": manifest})
    names = project.run()
    assert (names["TARGET_GPU"], names["custom_kernel"](1)) == ("L4", 2)
    assert not {"CUDA_SOURCE", "CPP_SOURCE", "ROUTE_TABLES"} & names.keys()


def test_the_manifest_can_allow_another_package(project):
    project.replace("submission.toml", "[python]", '[python]\npackages = ["scipy"]')
    project.replace("app/helper.py", "def", "import scipy\ndef")
    assert "\nimport scipy\n" in project.build()


def test_the_servers_packages_need_no_listing_and_hide_no_module_of_the_project(project):
    project.write({"cuda/kernel.cu": "", "helion.py": "def own(): ...\n"})
    project.replace("app/helper.py", "def", "import cuda, cutlass\nfrom helion import own\ndef")
    text = project.build()
    assert "\nimport cuda\n" in text and "\nimport cutlass\n" in text and "def own()" in text


@pytest.mark.parametrize(("profile", "names"), [(None, ["main"]), ("other", ["b"])])
def test_embed_chooses_the_extensions(project, profile, names):
    keys = 'embed = ["main"]\nextensions.b.source = "cu/api.cu"\n[profiles.other]\nembed = ["b"]'
    project.replace("submission.toml", "[routes]", f"{keys}\n[routes]")
    assert [each.name for each in load_manifest(project.root, profile).extensions] == names


def test_route_tables_are_embedded_as_written(project):
    sm_90 = (project.root / "routes/sm_90.toml").read_text()
    table = "# Größe, a\\b\n" + sm_90.replace("90", "0")
    project.write({"routes/portable.toml": table, "routes/.hidden.toml": "?", "routes/x.md": "?"})
    project.write({"app/helper.py": "from app.embedded import ROUTE_TABLES\ndouble = len\n"})
    tables = project.run()["ROUTE_TABLES"]
    assert list(tables.items()) == [("portable", f"\n{table}"), ("sm_90", f"\n{sm_90}")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("b = ", "invalid TOML"), ("b = [1,", "invalid TOML"), ('b = """x"""', "a triple quote")],
)
def test_a_bad_route_table_is_located(project, text, cause):
    project.write({"routes/sm_90.toml": f"a = 1\n{text}\n"})
    assert project.refusal().startswith(f"routes/sm_90.toml:2: {cause}")


def test_a_project_may_bring_its_own_template(project):
    project.write({"templates/submission.py.j2": "# Mine.\n{{ modules | join('\\n') }}\n"})
    assert project.build().startswith("# Mine.\n# ---- begin app/helper.py")


@pytest.mark.parametrize(
    "text",
    ["{{ modulez }}", "{% for %}", "{{ imports + 1 }}", "{{ 1 / 0 }}", "# upstream", "def bad(:"],
)
def test_a_mistake_in_the_template_is_located(project, text):
    project.write({"templates/submission.py.j2": f"{{{{ directives }}}}\n{text}\n"})
    assert project.refusal().startswith("templates/submission.py.j2:2: ")


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda data: data, id="elsewhere"),
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(lambda data: codecs.BOM_UTF8 + data, id="byte-order-mark"),
        pytest.param(lambda data: data.replace(b"    ", b"\t"), id="tabs"),
        pytest.param(lambda data: data.rstrip(b"\n"), id="no-final-newline"),
    ],
)
def test_the_way_files_are_saved_does_not_change_the_bytes(project, tmp_path, save):
    project.replace("app/helper.py", "def", "# café\u2028 \f\nfrom math import e\ndef")
    copy = shutil.copytree(project.root, tmp_path / "autre dossier é")
    for path in copy.rglob("*.*"):
        path.write_bytes(save(path.read_bytes()))
    assert bundle(copy) == bundle(project.root)


@pytest.mark.parametrize("name", ["app/helper.py", "cu/api.h", "routes/sm_90.toml"])
def test_another_encoding_is_located(project, name):
    (project.root / name).write_bytes("\n# café\n".encode("latin-1"))
    assert project.refusal() == f"{name}:2: byte 0xe9 is not UTF-8; save the file as UTF-8"


@pytest.mark.parametrize("name", ["routes/sm_100.TOML", "routes/sm_100.toml.j2"])
def test_a_table_with_another_extension_is_not_dropped(project, name):
    project.write({name: "version = 1\n"})
    assert project.refusal().startswith(
        f"submission.toml: `routes.directory` holds {name[7:]}, but"
    )


def test_a_misspelt_export_is_traced_to_the_manifest(project):
    project.replace("submission.toml", "[cuda]", '[profiles.p]\nexports = ["doubel"]\n[cuda]')
    with pytest.raises(
        CholkitError, match=r"`doubel`, which submission\.toml \(profiles.p.exports\)"
    ):
        bundle(project.root, "p")


def test_a_misspelt_embedded_module_is_traced_to_the_manifest(project):
    project.replace("submission.toml", "app.embedded", "app.embeded")
    project.write({"app/embedded.pyi": "", "app/helper.py": "from app.embedded import TARGET_GPU"})
    assert "`python.embedded` in submission.toml must name it" in project.refusal()


def test_a_file_name_that_is_not_utf_8_still_builds(project):
    (project.root / "routes/sm_90.toml").rename(project.root / os.fsdecode(b"routes/caf\xe9.toml"))
    assert list(project.run()["ROUTE_TABLES"]) == ["caf\ufffd"]
