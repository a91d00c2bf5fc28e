"""Profiles and engines."""

import runpy

import pytest

from cholkit.bundle.build import bundle
from cholkit.errors import CholkitError

VARIANTS = """
[routes.engines]
tile = []

[profiles.free]
leaderboard = false
exports = ["solve"]

[profiles.free.replace]
"app/entry.py" = "app/free.py"
"app/helper.py" = "app/triple.py"
"cu/api.h" = "cu/free/api.h"

[engines.tile]
cuda = false

[engines.tile.replace]
"app/helper.py" = "app/tile.py"
"""


@pytest.fixture(autouse=True)
def variants(project):
    project.replace("submission.toml", '"routes"\n', f'"routes"\n{VARIANTS}')
    project.write(
        {
            "app/free.py": "from app.helper import double\nsolve = double  # On any stream.\n",
            "app/triple.py": "def double(x):\n    return 3 * x\n",
            "app/tile.py": "def double(x):\n    return 4 * x\n",
            "cu/free/api.h": '#include "../api.h"\nint stream();\n',
        }
    )


@pytest.mark.parametrize(
    ("options", "file", "function", "factor"),
    [
        ("", "submission.py", "custom_kernel", 2),
        ("--profile free", "build/free.py", "solve", 3),
        ("--engine tile", "build/submission_tile.py", "custom_kernel", 4),
        ("--profile free --engine tile", "build/free_tile.py", "solve", 4),
    ],
)
def test_each_choice_has_its_own_file(project, cholkit, options, file, function, factor):
    before = set(project.root.rglob("*.py"))
    assert cholkit("build", project.root, *options.split()).exit_code == 0
    path = project.root / file
    assert set(project.root.rglob("*.py")) - before == {path}
    names = runpy.run_path(str(path))
    assert names[function](1) == factor
    assert ("CUDA_SOURCE" in names) == ("CPP_SOURCE" in names) == ("--engine" not in options)
    assert ("#!POPCORN" in path.read_text()) == ("--profile" not in options)
    assert cholkit("build", project.root, *options.split(), "--check").exit_code == 0


def test_a_replacement_may_include_its_original(project):
    text = bundle(project.root, "free").decode()
    assert text.count("int answer();") == text.count("int stream();") == 2


def test_away_from_the_board_task_is_bundled(project):
    project.write({"task.py": "input_t = int\n"})
    project.replace("app/free.py", "solve =", "from task import input_t\nsolve =")
    text = bundle(project.root, "free").decode()
    assert "input_t = int" in text and "from task" not in text


@pytest.mark.parametrize(
    ("options", "file", "text", "message"),
    [
        ("--profile fre", "app/unused.py", "", "no profile `fre`; did you mean `free`?"),
        ("--engine cuda", "app/unused.py", "", "no engine `cuda`; known: tile"),
        ("--profile free", "app/free.py", "x = 1", "app/free.py: the entry module must define"),
        ("--engine tile", "app/tile.py", "x = 1", "app/entry.py:1: app/tile.py does not define"),
        ("--engine tile", "app/tile.py", "double = 'stream'", "app/tile.py:1: `stream`"),
        ("--profile free", "templates/library.py.j2", "{{ x }}", "templates/library.py.j2:1: "),
    ],
)
def test_a_choice_that_cannot_be_built_says_why(project, cholkit, options, file, text, message):
    project.write({file: text})
    result = cholkit("build", project.root, *options.split())
    assert result.exit_code == 1 and message in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[profiles.free]", '[profiles."a/b"]', "must be named with ASCII letters"),
        ("leaderboard = false", 'leaderboard = "no"', "must be true or false, not 'no'"),
        ("exports", "export", "did you mean `exports`?"),
        ('exports = ["solve"]', "", "`profiles.free.exports` is missing"),
        ('"app/free.py"', '"app/gone.py"', "app/gone.py, which is not a file"),
        ('"app/free.py"', '"../outside.py"', "which is not a file of the project"),
        ('"cu/api.h" =', '"cu/gone.h" =', "cu/gone.h, which is not a file"),
        ('"cu/api.h" =', "api.h =", "put a file's name in quotes"),
        ('"app/triple.py"', '"cu/api.h"', "must pair a Python file with a Python file"),
        ("cuda = false", "cdua = false", "did you mean `cuda`?"),
        ('"app/tile.py"', "3", "must be a non-empty string"),
    ],
)
def test_a_mistake_is_located_even_in_a_plain_build(project, old, new, cause):
    (project.root.parent / "outside.py").touch()
    project.replace("submission.toml", old, new)
    message = project.refusal()
    assert message.startswith(("submission.toml: `profiles.", "submission.toml: `engines."))
    assert cause in message


def test_only_a_profiles_own_file_carries_its_checked_tables(project):
    table = (project.root / "routes/sm_90.toml").read_text()
    project.write({"own/mine.toml": table})
    project.replace(
        "submission.toml", "[routes]", '[profiles.own.routes]\ndirectory = "own"\n[routes]'
    )
    assert b'"mine": r"""' in bundle(project.root, "own") and "mine" not in project.build()
    project.replace("own/mine.toml", "[1, inf]", "[2, inf]")
    with pytest.raises(CholkitError, match=r"own/mine\.toml: a gap"):
        bundle(project.root, "own")
