"""Sources that are too large or too deep. benchmarks/bundler.py times the refusals."""

import re

import pytest

from cholkit.bundle.build import bundle

TOO_LARGE = ": the sources come to more than the limit of 1,000,000 bytes"
COMMENTS = f"# {'x' * 997}\n"


@pytest.mark.parametrize(
    ("files", "largest"),
    [
        ({"app/helper.py": COMMENTS * 1001}, "app/helper.py"),
        (
            {
                "app/helper.py": f"from . import (\n  a,  # )\n  b as c,\n)\n{COMMENTS * 100}",
                "app/a.py": f"def f():\n    import app.d\n{COMMENTS * 200}",
                "app/b.py": COMMENTS * 300,
                "app/d.py": COMMENTS * 401,
            },
            "app/d.py",
        ),
        ({"cu/api.h": f"// {'x' * 997}\n" * 600}, "cu/api.h"),
        (
            {"app/__init__.py.j2": "{% for i in range(9999) %}{{ 'x' * i }}{% endfor %}"},
            "app/__init__.py.j2",
        ),
    ],
    ids=["one-module", "many-modules", "a-header-in-two-sources", "a-template"],
)
def test_large_sources_are_refused_before_the_slow_steps(project, monkeypatch, files, largest):
    monkeypatch.delattr("cholkit.bundle.assemble.assemble")
    project.write(files)
    assert project.refusal().startswith(largest + TOO_LARGE)


def test_large_cuda_is_refused_before_any_line_is_lexed(project, monkeypatch):
    monkeypatch.delattr("cholkit.bundle.cuda.lexer.Unit.parse")
    project.write({"cu/a.h": '#include "b.h"\n' + "1,\n" * 200_000, "cu/b.h": "1,\n" * 150_000})
    project.write({"cu/api.cu": '#include "a.h"'})
    assert project.refusal().startswith("cu/a.h" + TOO_LARGE)


def test_an_include_in_a_comment_or_a_string_does_not_count(project):
    unused = '/*\n#include "big.h"\n*/\nauto text = R"(\n#include "big.h"\n)";\n'
    project.write({"cu/big.h": "1,\n" * 400_000, "cu/api.cu": unused})
    assert "big.h" in project.run()["CUDA_SOURCE"]


def test_what_the_file_leaves_out_does_not_count(project):
    project.write({"big.py": COMMENTS * 1001})
    unused = "'''\nimport big\n'''\nif __name__ == '__main__':\n    x = 1\n\n    import big\n"
    project.replace("app/helper.py", "def", f"{unused}def")
    assert project.run()["custom_kernel"](2) == 4


def test_a_library_may_be_larger(project):
    project.write({"cu/api.h": f"// {'x' * 997}\n" * 600})
    profile = "[profiles.free]\nleaderboard = false\nexports = []\n"
    project.replace("submission.toml", "[cuda]", f"{profile}[cuda]")
    assert len(bundle(project.root, "free")) > 1_200_000


@pytest.mark.slow
def test_a_file_that_outgrows_its_sources_names_the_largest(project):
    project.write({"cu/api.cu": f"// {'x' * 996}\n" * 999 + f"// {'x' * 500}\n"})
    assert project.refusal().startswith("cu/api.cu: the file has 1,000,")


@pytest.mark.slow
def test_includes_that_multiply_without_adding_a_line_are_refused(project):
    project.write({f"cu/h{n}.h": f'#include "h{n + 1}.h"\n' * 2 for n in range(60)})
    project.write({"cu/h60.h": "", "cu/api.h": '#include "h0.h"'})
    assert TOO_LARGE in project.refusal()


def test_a_macro_that_loops_without_end_is_refused(project):
    loop = "{% for i in range(10**12) %}x{% endfor %}"
    project.write({"app/__init__.py.j2": f"{{% macro m() %}}\n{loop}{{% endmacro %}}{{{{ m() }}}}"})
    assert project.refusal().startswith("app/__init__.py.j2:2: template error: its ranges hold")


@pytest.mark.parametrize("name", ["app/__init__.py.j2", "templates/submission.py.j2"])
def test_loops_that_write_nothing_are_stopped(project, monkeypatch, name):
    for module in ("templating", "frame"):
        monkeypatch.setattr(f"cholkit.bundle.{module}.TIME_LIMIT_S", 0.1)
    loops = "{% for a in n %}" * 3 + "{% endfor %}" * 3
    project.write({name: "{% set n = [0] * 9999 %}\n" + loops})
    cause = "template error: it is still running after the limit of 0.1 s"
    assert project.refusal() == f"{name}:2: {cause}"


def test_kernelguard_is_stopped_and_its_verdict_said_to_be_missing(project, cholkit, monkeypatch):
    monkeypatch.setattr("cholkit.bundle.guard.TIME_LIMIT_S", 0.1)
    project.replace("app/helper.py", "def", f"BLOB = '{'0123456789abcdef' * 2000}'\ndef")
    built = cholkit("build", project.root)
    assert built.exit_code == 0
    assert re.search("app/helper.py:1: KernelGuard .* its verdict is missing", built.stderr)
    assert "its verdict is missing" in cholkit("lint", project.root / "submission.py").stdout


def test_a_deep_chain_of_imports_gets_a_message(project):
    project.write({f"m{n}.py": f"import m{n + 1}" for n in range(400)} | {"m400.py": ""})
    project.write({"app/helper.py": "import m0\ndouble = abs"})
    assert project.refusal() == "m147.py:1: imports are nested more than 150 deep"


def test_a_deep_chain_of_includes_gets_a_message(project):
    project.write({f"cu/h{n}.h": f'#include "h{n + 1}.h"' for n in range(400)})
    project.write({"cu/api.cu": '#include "h0.h"'})
    assert project.refusal() == "cu/h198.h:1: includes are nested more than 200 deep"


def test_a_long_expression_builds_and_an_endless_one_gets_a_message(project):
    project.write({"app/helper.py": f"double = {'+'.join('1' * 600)}"})
    assert project.run()["double"] == 600
    project.write({"app/helper.py": f"double = {'+'.join('1' * 100_000)}"})
    assert project.refusal().startswith("app/helper.py: its code is nested too deeply")
