"""A file that keeps its modules apart: when it does, and how it shares a process."""

import subprocess
import sys
import traceback
from pathlib import Path

import kernelguard
import pytest

from cholkit.bundle.assemble import NOT_FLAT
from cholkit.bundle.build import build_manifest, bundle
from cholkit.bundle.manifest import load_manifest

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = '[profiles.library]\nleaderboard = false\nexports = ["custom_kernel"]\n[cuda]'
# It reaches `utils` and `ops.tile` in every way that depends on their names.
ENTRY = """
    import importlib.util, pickle
    import utils
    def custom_kernel(data):
        import ops.tile
        from ops import tile
        by_name = importlib.import_module("ops.tile"), importlib.import_module(".tile", "ops")
        assert by_name == (ops.tile, tile) and importlib.util.find_spec("utils") is utils.__spec__
        return utils.N, pickle.loads(pickle.dumps(tile.Tile())).n
    """
TILE = """
    from __future__ import annotations
    import dataclasses
    from utils import N
    @dataclasses.dataclass
    class Tile:
        n: int = N
    """


def reasons(root, profile=None):
    notes = build_manifest(load_manifest(root, profile)).notes
    return [note.removesuffix(f", {NOT_FLAT}") for note in notes if NOT_FLAT in note]


def python(folder, *arguments):
    command = [sys.executable, "-S", "-B", "-W", "error", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def save(project, tmp_path):
    """Builds the project, with `N` in its `utils`, into a folder of its own."""
    project.replace("submission.toml", "[cuda]", LIBRARY)
    project.write({"app/entry.py": ENTRY, "ops/tile.py": TILE})

    def build(name, n, profile=None):
        project.write({"utils.py": f"N = {n}"})
        (tmp_path / name).write_bytes(bundle(project.root, profile))

    return build


@pytest.mark.slow
@pytest.mark.parametrize("profile", [None, "library"])
def test_our_own_files_are_flat(profile):
    assert reasons(ROOT, profile) == []


def test_plain_imports_under_a_flag_and_through_another_module_are_flat(project):
    project.replace("submission.toml", "[cuda]", "[flags]\nON = true\n[cuda]")
    helper = "from .embedded import ON\nif ON:\n    from .ops.b import double\n"
    project.write({"app/helper.py": helper, "app/ops/b.py": "from ..a import double"})
    project.write({"app/a.py": "def double(x):\n    import math\n    return math.prod([2, x])"})
    assert reasons(project.root) == []
    assert project.run()["custom_kernel"](4) == 8


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("custom_kernel = 1", "`custom_kernel` is also bound by app/entry.py:4"),
        ("TARGET_GPU = 1", "`TARGET_GPU` is also bound by the bundler"),
        ("import app.embedded", "this imports a module, and not a name from it"),
        ("from math import *", "this is a star import"),
        ("names = globals()", "`globals` belongs to one module"),
        ("log = __name__", "`__name__` belongs to one module"),
        ("where = abs.__module__", "`__module__` shows the modules"),
        ("def __getattr__(name): pass", "`__getattr__` belongs to one module"),
    ],
)
def test_a_note_says_why_a_file_is_not_flat(project, code, reason):
    project.replace("app/helper.py", "def", f"# A comment.\n{code}\ndef")
    assert reasons(project.root) == [f"app/helper.py:2: {reason}"]


@pytest.mark.parametrize("order", ["utils, submission", "submission, utils"])
def test_the_boards_module_and_the_projects_of_that_name_both_work(save, tmp_path, order):
    save("submission.py", 1)
    (tmp_path / "utils.py").write_text("N = 'the board'")
    code = f"import {order}; print(submission.custom_kernel(0), utils.N)"
    assert python(tmp_path, "-c", code) == "(1, 1) the board"


@pytest.mark.parametrize(
    "load",
    [
        "import one, two; one, two = vars(one), vars(two)",
        "import runpy; one, two = map(runpy.run_path, ['one.py', 'two.py'])",
        "from importlib.util import *\none, two = [(s.loader.exec_module(m), vars(m))[1] "
        "for n in ('one', 'two') if (m := module_from_spec(s := spec_from_file_location("
        "'submission', n + '.py')))]",
    ],
    ids=["imported", "run", "unregistered"],
)
def test_two_bundles_do_not_see_each_others_modules(save, tmp_path, load):
    save("one.py", 1)
    save("two.py", 2)
    code = f"{load}\nprint(two['custom_kernel'](0), one['custom_kernel'](0))"
    assert python(tmp_path, "-c", code) == "(2, 2) (1, 1)"


def test_a_library_adds_no_top_level_name(project, save, tmp_path):
    project.replace("app/entry.py", "import utils", "import utils\n__all__ = ['utils']")
    save("fast.py", 1, "library")
    code = (
        "import sys, fast; print(fast.custom_kernel(0), fast.__all__, "
        "{name.split('.')[0] for name in sys.modules} - sys.stdlib_module_names - {'__main__'})"
    )
    assert python(tmp_path, "-c", code) == "(1, 1) ['custom_kernel'] {'fast'}"


def test_only_the_entry_is_the_script(project, save, tmp_path):
    main = "\nif __name__ == '__main__':\n    print(custom_kernel(0))\n"
    project.replace("app/entry.py", ").n\n", f").n{main}")
    project.replace("ops/tile.py", "import N\n", "import N\nassert __name__ == 'ops.tile'\n")
    save("submission.py", 1)
    assert python(tmp_path, "submission.py") == "(1, 1)"


def test_kernelguard_matches_nothing_in_the_importer(project, save):
    entry = "from importlib import import_module\ncustom_kernel = import_module('ops.tile').Tile"
    project.write({"app/entry.py": entry, "utils.py": "N = 1"})
    project.replace("ops/tile.py", "from utils", "from app.embedded import TARGET_GPU\nfrom a")
    project.write({"a.py": "N = 1"})
    assert kernelguard.analyze_code(project.build())["matched_patterns"] == []


def test_kernelguard_sees_into_a_branch(project):
    kernel = "def custom_kernel(data):\n    n = len(data)\n    if n in _cache:\n"
    entry = f"import app.helper\n_cache = {{}}\n{kernel}        return _cache[n](data)\n"
    project.write({"app/entry.py": entry})
    assert "KernelGuard rule" in project.refusal()


def test_a_module_alone_is_flat_although_it_hides_a_builtin(project):
    project.write({"app/entry.py": "from math import pow\ncustom_kernel = pow, globals()"})
    assert reasons(project.root) == []


def test_a_traceback_shows_the_line_that_failed(project):
    project.write({"app/helper.py": "from . import a\ndouble = a.f"})
    project.write({"app/a.py": "def f(x):\n    return 1 / x"})
    with pytest.raises(ZeroDivisionError) as caught:
        project.run()["custom_kernel"](0)
    assert traceback.extract_tb(caught.tb)[-1].line == "return 1 / x"


def test_the_names_that_tools_read_stay_on_the_file(project):
    project.replace("app/helper.py", "def", "DISPATCHER = __name__\ndef")
    names = project.run()
    assert (names["DISPATCHER"], names["TARGET_GPU"]) == ("app.helper", "B200")
    assert "answer" in names["CUDA_SOURCE"] and list(names["ROUTE_TABLES"]) == ["sm_90"]


def test_a_computed_name_carries_the_routes_engines_and_names_what_is_left_out(project):
    helper = "import importlib\ndef double(name):\n    return importlib.import_module(name).N"
    project.write({"app/helper.py": helper, "tile.py": "N = 1", "notes.py": "SECRET = 1"})
    built = build_manifest(load_manifest(project.root))
    assert b"SECRET" not in built.data and "spells notes; they are left out" in built.notes[0]
    assert project.run()["custom_kernel"]("tile") == 1


@pytest.mark.parametrize(
    ("entry", "files", "expected"),
    [
        ("src/main.py", {"src/main.py": "from a import N", "src/a.py": "N = 2"}, 2),
        ("src/main.py", {"src/main.py": "from a import N"}, 1),
        ("src/main.py", {"src/main.py": "import src.b\nfrom a import N", "src/a.py": "N = 2"}, 1),
        ("src/p/main.py", {"src/p/main.py": "from p.c import N", "src/p/c.py": "N = 3"}, 3),
        ("src/p/__init__.py", {"src/p/__init__.py": "from . import c\nN = c.N"}, 4),
        ("src/a.py", {"src/a.py": "from a import N"}, 1),
        ("time.py", {"time.py": "import a, time\nN = int(bool(time.time()))"}, 1),
        ("main.v2.py", {"main.v2.py": "from a import N", "main.py": "raise SystemExit"}, 1),
        ("main.py", {"main.py": "import time\nN = int(bool(time.time()))", "time.py": ""}, 1),
    ],
)
def test_imports_are_resolved_from_where_the_entry_lies(project, entry, files, expected):
    project.write({"a.py": "N = 1", "src/b.py": "", "src/p/__init__.py": "", "src/p/c.py": "N = 4"})
    project.write(files | {entry: f"{files[entry]}\ncustom_kernel = N"})
    project.replace("submission.toml", "app/entry.py", entry)
    assert project.run()["custom_kernel"] == expected


@pytest.mark.parametrize(
    "wraps", ["from .a import N", "from . import a\nN = a.N", "import app.a as a\nN = a.N"]
)
def test_a_replacement_is_one_module_and_may_wrap_its_original(project, tmp_path, wraps):
    swap = '[engines.e.replace]\n"app/a.py" = "app/both.py"\n"b.py" = "app/both.py"\n[cuda]'
    project.replace("submission.toml", "[cuda]", swap)
    entry = "import app.a, b\ncustom_kernel = app.a is b, b.N"
    project.write({"app/entry.py": entry, "app/a.py": "N = 1", "b.py": ""})
    project.write({"app/both.py": f"{wraps}\nN += 10"})
    (tmp_path / "built.py").write_bytes(bundle(project.root, engine="e"))
    assert python(tmp_path, "-c", "import built; print(built.custom_kernel)") == "(True, 11)"
