"""The flat file, and what is refused."""

import math
import re

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

NEW_PATH = "import sys; sys.path.insert(0, 'lib')"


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
        ("from app.absent import x", "there is no app/absent.py"),
        ("from app.other import absent", "app/other.py does not define `absent`"),
        ("app.other.absent\nimport app.other", "app/other.py does not define `absent`"),
        ("from app.embedded import ABSENT", "app.embedded does not define `ABSENT`"),
        ("from app.entry import custom_kernel", "cycle: app.entry -> app.helper -> app.entry"),
        ("from ...up import x", "above its top package"),
        ("import numpy", "numpy is not in the project"),
        ("import cholkit.cli", "cannot import cholkit.cli"),
        ("def broken(:", "syntax error"),
        ("return 1", "syntax error"),
        ("print(TARGET_GPU)", "`TARGET_GPU` is not bound in this module"),
        ("open(__file__)", "`__file__` would describe the bundle"),
        ("print(app.__path__)\nimport app", "`__path__` would describe the bundle"),
        ("try: import fast\nexcept ImportError: pass", "cannot carry fast.abi3.so"),
        (f"try: import gemm\nexcept ImportError: pass\n{NEW_PATH}", "gemm may be lib/gemm.py"),
        ("util.spec_from_file_location('g', 'lib/gemm.py')", "lib/gemm.py will not be there"),
        (f"import tile\n{NEW_PATH}", "tile may be lib/tile.py"),
        (f"util.find_spec('gemm')\n{NEW_PATH}", "gemm may be lib/gemm.py"),
    ],
)
def test_what_no_file_could_honour_is_refused_at_its_line(project, statement, cause):
    project.write({"app/other.py": "VALUE = 1\n", "fast.abi3.so": ""})
    project.write({"lib/gemm.py": "", "lib/tile.py": "", "tile.py": ""})
    project.replace("app/helper.py", "def double", f"# A comment.\n{statement}\ndef double")
    message = project.refusal()
    assert message.startswith("app/helper.py:2: ")
    assert cause in message


def test_a_module_may_end_in_a_star(project):
    project.write({"app/entry.py": "from app.a import *", "app/a.py": "custom_kernel = 1"})
    assert project.run()["custom_kernel"] == 1


def test_a_module_alone_may_look_at_its_own_namespace(project):
    source = "from math import *\ndef custom_kernel(d):\n    return globals()['tau'], __file__\n"
    project.write({"app/entry.py": source})
    assert project.run()["custom_kernel"](0)[0] == math.tau


def test_a_module_alone_may_not_look_into_a_packages_folder(project):
    source = "import pkgutil, lib\ncustom_kernel = list(pkgutil.iter_modules(lib.__path__))\n"
    project.write({"app/entry.py": source, "lib/__init__.py": "", "lib/gemm.py": "BLOCK = 1\n"})
    assert project.refusal().startswith("app/entry.py:2: `__path__` would describe the bundle")


def test_only_the_entrys_main_block_runs_in_a_script(project, capsys):
    for name, more in (("app/helper.py", "import pytest"), ("app/entry.py", "pass")):
        with (project.root / name).open("a") as file:
            file.write(f"if __name__ == '__main__':\n    print('{name}')\n    {more}\n")
    exec(project.build(), {"__name__": "__main__"})
    assert capsys.readouterr().out == "app/entry.py\n"


def test_an_outside_package_is_imported_after_the_code_that_prepares_it(project):
    project.write({"app/prepare.py": "import os\nos.environ['TRITON_INTERPRET'] = '1'\n"})
    project.write(
        {"app/helper.py": "from app.prepare import os\nimport triton\nimport torch\ndouble = abs"}
    )
    assert re.search(r"INTERPRET(?s:.*)\nimport triton\nimport torch\n", project.build())


def test_triton_kernels_of_the_same_name_stay_apart(project, device):
    kernel = """
        import triton
        import triton.language as tl
        VALUE = tl.constexpr({})
        @triton.jit
        def value():
            return VALUE
        """
    project.write({"app/one.py": kernel.format(1), "app/two.py": kernel.format(20)})
    entry = """
        import triton
        import triton.language as tl
        from app import one, two
        @triton.jit
        def add(out):
            tl.store(out, one.value() + two.value())
        def custom_kernel(out):
            add[(1,)](out)
            return out
        """
    project.write({"app/entry.py": entry})
    assert project.run()["custom_kernel"](torch.zeros(1, device=device)).item() == 21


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
@pytest.mark.slow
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
