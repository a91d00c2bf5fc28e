"""Flattening Python modules."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


def test_the_bundle_runs_and_opens_with_the_directives(project):
    assert project.run()["custom_kernel"](21) == 42
    assert project.build().startswith("#!POPCORN leaderboard cholesky\n#!POPCORN gpu B200\n")


def test_comments_and_docstrings_survive_and_code_is_formatted(project):
    source = '"""Doubling.\n\nIn detail.\n"""\ndef double( x ):\n  return x+x  # no product\n'
    project.write({"app/helper.py": source})
    text = project.build()
    assert "# ---- begin app/helper.py ----\n# Doubling.\n#\n# In detail.\n" in text
    assert "def double(x):\n    return x + x  # no product\n" in text


def test_imports_are_merged_and_unused_modules_left_out(project):
    project.write({"app/unused.py": "UNUSED = 1\n"})
    project.replace("app/entry.py", "from app", "import torch, os\nfrom math import tau\nfrom app")
    imports = "from __future__ import annotations\nimport os\nfrom math import e\n"
    project.replace("app/helper.py", "def", f"{imports}from task import input_t\ndef")
    text = project.build()
    assert (
        "from __future__ import annotations\n\nimport os\nfrom math import e, tau\n\n"
        "import torch\nfrom task import input_t\n"
    ) in text
    assert text.count("import os") == 1
    assert "UNUSED" not in text


def test_an_import_that_follows_code_keeps_its_place(project):
    project.replace("app/helper.py", "def", "READY = True\nimport json\ndef")
    assert "READY = True\nimport json\n" in project.build()


def test_relative_imports_and_package_initialisers(project):
    project.write(
        {
            "app/helper.py": "from .maths import double\n",
            "app/maths/__init__.py": "from .impl import double\n__all__ = ['double']\n",
            "app/maths/impl.py": "def double(x):\n    return x + x\n",
            "app/__init__.py": "STARTED = True\n__all__ = []\n",
        }
    )
    names = project.run()
    assert (names["custom_kernel"](4), names["STARTED"]) == (8, True)


def test_a_module_of_the_project_wins_over_the_standard_library(project):
    project.write({"app/helper.py": "from queue import double\n", "queue.py": "double = abs\n"})
    assert project.run()["custom_kernel"](-3) == 3


def test_modules_may_repeat_a_binding_that_means_the_same(project):
    shared = "TILE = 64\nfor _ in ():\n    pass\n"
    project.replace("app/helper.py", "def", f"import os.path as p\n{shared}[i for i in ()]\ndef")
    project.replace("app/entry.py", "def", f"from os import path as p\n{shared}i = 1\ndef")
    assert project.run()["TILE"] == 64


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("from app.other import *", "star import"),
        ("from math import *", "star import"),
        ("from app.other import VALUE as V", "alias `V`"),
        ("import app.other", "from app.other import NAME"),
        ("from app import other", "from app.other import NAME"),
        ("from app.absent import x", "there is no app/absent.py"),
        ("from app.other import absent", "app.other does not define `absent`"),
        ("from app.embedded import ABSENT", "app.embedded does not define `ABSENT`"),
        ("from app.entry import custom_kernel", "cycle: app.entry -> app.helper -> app.entry"),
        ("from ...up import x", "above its top package"),
        ("import numpy", "numpy is not in the project"),
        ("from app.other import VALUE; x = 1", "a line of its own"),
        ("if __name__ == '__main__': pass", "only the entry module"),
        ("def broken(:", "syntax error"),
        ("return 1", "syntax error"),
        ("CUDA_SOURCE = ''", "bound differently in the template"),
    ],
)
def test_what_cannot_be_flattened_is_refused_at_its_line(project, statement, cause):
    project.write({"app/other.py": "VALUE = 1\n"})
    project.replace("app/helper.py", "def double", f"# A comment.\n{statement}\ndef double")
    message = project.refusal()
    assert message.startswith("app/helper.py:2: ")
    assert cause in message


def test_an_import_of_the_project_inside_a_function_is_refused(project):
    project.write({"app/helper.py": "def double(x):\n    from app.other import y\n"})
    assert project.refusal().startswith("app/helper.py:2: an import of app.other inside a block")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("N = 1", "N = 2"),
        ("N = 1", "N = True"),
        ("N = []", "N = []"),
        ("N = 1; N += 1", "N = 1"),
        ("def N(): pass", "class N: pass"),
        ("import math as N", "import cmath as N"),
        ("N = 1", "for N in (): pass"),
        ("N = 1", "[x for x in () if (N := x)]"),
        ("N = 1", "def bump(): global N; N = 2"),
    ],
)
def test_one_name_with_two_meanings_is_refused_with_both_places(project, first, second):
    project.replace("app/helper.py", "def double", f"{first}\ndef double")
    project.replace("app/entry.py", "def custom", f"{second}\ndef custom")
    assert project.refusal().startswith(
        "app/entry.py:4: `N` is bound differently in app/helper.py:1"
    )


def test_a_module_may_not_replace_a_builtin_that_another_uses(project):
    project.write({"app/helper.py": "def double(x):\n    return sum([x, x])\n"})
    project.replace("app/entry.py", "def custom", "sum = 0\ndef custom")
    message = project.refusal()
    assert message.startswith("app/helper.py:2: `sum`")
    assert "app/entry.py:4" in message


def test_the_entry_must_define_the_kernel(project):
    project.replace("app/entry.py", "custom_kernel", "kernel")
    assert project.refusal() == "app/entry.py: the entry module must define `custom_kernel`"


@settings(
    max_examples=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.lists(st.integers(0, 5), unique=True), min_size=1, max_size=6))
def test_any_acyclic_imports_run_each_module_once_and_in_order(project, wishes):
    values = []
    for index, wished in enumerate(wishes):
        needs = [other for other in wished if other < index]
        imports = "".join(f"from app.m{other} import v{other}\n" for other in needs)
        terms = "".join(f" + v{other}" for other in needs)
        project.write({f"app/m{index}.py": f"{imports}v{index} = {index + 1}{terms}\n"})
        values.append(index + 1 + sum(values[other] for other in needs))
    last = len(wishes) - 1
    entry = (
        f"from app.m{last} import v{last}\ndef custom_kernel(data):\n    return data * v{last}\n"
    )
    project.write({"app/entry.py": entry})

    assert project.run()["custom_kernel"](1) == values[-1]
    marks = [line for line in project.build().splitlines() if line.startswith("# ---- begin")]
    assert len(marks) == len(set(marks))
