"""Sources that Jinja generates."""

import pytest

TABLE = """
version = 1
capability = 90
shared_memory = 1024
route = [
  { n = [1, 64], engine = "tile", settings = { size = 32 } },
  { n = [65, 99], batch = [2, inf], engine = "tile", settings = { size = 64 } },
  { n = [65, inf], engine = "tile", settings = { size = 32 } },
]
"""
MACROS = "{% macro instantiate(n) %}\ntemplate run<{{ type }}, {{ n }}>;\n{% endmacro %}"
SCAN = """
{% from "macros.j2" import instantiate %}
#include "types.cuh"
{% set routes = route_tables.sm_90.route %}
{% for size in routes | map(attribute="settings.size") | unique %}
{{ instantiate(size) | trim }}
{% endfor %}
{% for route in routes if route.n[1] < inf %}
if (n <= {{ route.n[1] }} && batch >= {{ route.batch[0] }}) run<{{ route.settings.size }}>();
{% endfor %}
{% include "plain.cuh" %}
"""


@pytest.fixture(autouse=True)
def templates(project):
    project.replace("submission.toml", "cu/api.cu", "cu/scan.cu.j2")
    project.replace("submission.toml", "[cuda]", '[variables]\ntype = "float"\nn = [1, 2]\n[cuda]')
    project.write(
        {
            "routes/sm_90.toml": TABLE,
            "cu/scan.cu.j2": SCAN,
            "macros.j2": MACROS,
            "cu/types.cuh.j2": "#pragma once\nusing T = {{ type }};\n",
            "cu/plain.cuh": "int grid[1][1] = {{1}};  // {% endraw %}\n",
        }
    )


def test_a_template_gives_what_a_table_needs_and_keeps_its_lines(project):
    assert project.run()["CUDA_SOURCE"].split("\n")[1:-1] == [
        '#line 2 "cu/types.cuh.j2"',
        "using T = float;",
        '#line 2 "macros.j2"',
        "template run<float, 32>;",
        '#line 2 "macros.j2"',
        "template run<float, 64>;",
        '#line 8 "cu/scan.cu.j2"',
        "if (n <= 64 && batch >= 1) run<32>();",
        '#line 8 "cu/scan.cu.j2"',
        "if (n <= 99 && batch >= 2) run<64>();",
        '#line 1 "cu/plain.cuh"',
        "int grid[1][1] = {{1}};  // {% endraw %}",
    ]


def test_python_templates_are_modules_and_plain_files_are_not_rendered(project):
    project.write({"gen.py.j2": "{% for each in n %}\nN{{ each }} = {{ each }}\n{% endfor %}\n"})
    project.write({"main.py.j2": "import gen, plain\ncustom_kernel = gen.N{{ n[1] }}, plain.TEXT"})
    project.write({"plain.py": "TEXT = '{{ type }}'"})
    project.replace("submission.toml", "app/entry.py", "main.py.j2")
    assert project.run()["custom_kernel"] == (2, "{{ type }}")


def test_tracing_lines_does_not_change_what_a_filter_sees(project):
    text = (
        "{% macro m() %}12{% endmacro %}\nint a = {{ m() | length }}, b = {{ 6 // (m() | int) }};"
    )
    project.write({"cu/scan.cu.j2": text})
    assert project.run()["CUDA_SOURCE"].endswith("\nint a = 2, b = 0;\n")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("cu/types.cuh.j2", "{{ tpye }}", "template error: 'tpye' is undefined"),
        ("cu/types.cuh.j2", "{% for %}", "template error: Expected an expression"),
        ("cu/types.cuh.j2", "{{ n[0] / 0 }}", "template error: division by zero"),
        ("cu/types.cuh.j2", '{% include "gone.j2" %}', "template error: there is no gone.j2"),
        ("cu/types.cuh.j2", '{% include "types.cuh.j2" %}', "nested too deeply"),
        ("cu/types.cuh.j2", "{% for i in n %}int {{ 'stream' }};{% endfor %}", "`stream`"),
        ("macros.j2", "{% macro instantiate(n) %}{{ m }}{% endmacro %}", "'m' is undefined"),
        ("macros.j2", "{% macro instantiate(n %}", "template error: "),
        ("app/__init__.py.j2", "x = {{ n }} {{ type }}", "syntax error"),
    ],
)
def test_a_mistake_names_the_template_and_its_line(project, name, text, cause):
    project.write({name: "{# One,\ntwo. #}\n" + text})
    message = project.refusal()
    assert message.startswith(f"{name}:3: ") and cause in message


def test_a_change_to_a_variable_happens_once(project):
    project.write({"app/__init__.py.j2": "{% do n.append(3) %}", "cu/scan.cu.j2": "{{ n }}"})
    assert project.run()["CUDA_SOURCE"].endswith("\n[1, 2, 3]\n")


def test_a_file_beside_its_template_is_refused(project):
    project.write({"cu/types.cuh": "int stale;\n"})
    assert project.refusal().startswith("cu/types.cuh: cu/types.cuh.j2 generates a file")


def test_the_output_never_replaces_a_file_of_macros(project, cholkit):
    assert "is a source" in cholkit("build", project.root, "-o", project.root / "macros.j2").stderr
