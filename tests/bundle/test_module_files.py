"""What a program may ask of a module beyond its names: a reload, and the files beside it."""

import pytest

ENTRY = "{}\n\ndef custom_kernel(data):\n    return {}\n"


def test_a_reload_runs_the_module_again(project):
    lines = "import importlib\nfrom app import helper\nimportlib.reload(helper)"
    project.write(
        {
            "app/helper.py": "RUNS = globals().get('RUNS', 0) + 1\n",
            "app/entry.py": ENTRY.format(lines, "helper.RUNS"),
        }
    )
    assert project.run_both_ways() == ("2\n2\n", "2\n2\n")


@pytest.mark.parametrize(
    ("lines", "call"),
    [
        ("import importlib.resources", "importlib.resources.files('app')"),
        ("import app, importlib.resources as r", "r.files(app)"),
        ("from importlib import resources", "resources.read_text(__package__, 'k.cu')"),
        ("from importlib.resources import files", "files()"),
        ("from importlib.resources import files", "files(anchor='app.helper')"),
        ("import pkgutil", "pkgutil.get_data(__name__, 'k.cu')"),
    ],
)
def test_a_resource_of_the_project_is_refused(project, lines, call):
    project.write({"app/entry.py": ENTRY.format(lines, call)})
    assert project.refusal().startswith("app/entry.py:4: this reads a file of the project")


def test_a_resource_of_another_package_is_read(project):
    call = "as_file(files('json')).__enter__().name"
    lines = "from importlib.resources import as_file, files"
    project.write({"app/entry.py": ENTRY.format(lines, call)})
    assert project.run_both_ways() == ("json\njson\n", "json\njson\n")
