"""Inlining CUDA sources."""

import re
import shutil
import subprocess

import pytest

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def preprocess(path, *flags):
    command = ["g++", "-E", "-P", "-x", "c++", *flags, path.name]
    result = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=True)
    return result.stdout.split()


def test_each_source_has_its_own_copy_of_a_header(project):
    names = project.run()
    header = '\n#line 2 "cu/api.h"\nint answer();\n'
    assert names["CPP_SOURCE"] == header
    assert names["CUDA_SOURCE"] == header + '#line 2 "cu/api.cu"\nint answer() { return 42; }\n'


@needs_compiler
@pytest.mark.parametrize("flags", [(), ("-DFAST",)])
def test_the_compiler_sees_the_same_code_files_and_lines(project, tmp_path, flags):
    project.write(
        {
            "cu/api.cu": """
                #include "sub/tile.cuh"  /* a comment that
                                            goes on */
                  #  include "sub/../base.cuh"  // again
                /*
                #include "absent.h"
                */
                const char* glob = "/*";
                #ifdef FAST
                #include "fast.cuh"
                #include "base.cuh"
                #else
                slow(__FILE__, __LINE__)
                #endif
                api(__FILE__, __LINE__)
                """,
            "cu/sub/tile.cuh": """
                #ifndef TILE
                #define TILE
                #include "../base.cuh"
                tile(__FILE__, __LINE__)
                #endif
                """,
            "cu/base.cuh": "// Base.\n#pragma once\n\nbase(__LINE__)",
            "cu/fast.cuh": "// Goes on \\\nhere.\n\n\n\nfast(__FILE__, __LINE__)\n",
        }
    )
    flat = tmp_path / "flat.cu"
    flat.write_text(project.run()["CUDA_SOURCE"].replace('"cu/', '"'))
    assert preprocess(flat, *flags) == preprocess(project.root / "cu/api.cu", *flags)


def test_an_opening_comment_stays_with_its_code(project):
    project.write({"cu/api.cu": '// One.\n// Two.\n#include "api.h"\n\nint five;\n'})
    expected = 'int answer();\n#line 3 "cu/api.cu"\n// One.\n// Two.\nint five;\n'
    assert project.run()["CUDA_SOURCE"].endswith(expected)


def test_text_reaches_the_compiler_unchanged(project):
    code = (
        "#include <cstdint>\n"
        "int grid[2][1] = {{1}, {2}};  // {% raw %} {# café #}\n"
        '#define SAY \\\n\tprintf("a\\n\\x41");\n'
        "char quote = '\"';\n"
    )
    (project.root / "cu/api.cu").write_text(code, encoding="utf-8")
    assert project.run()["CUDA_SOURCE"] == f'\n#line 1 "cu/api.cu"\n{code}'


def test_headers_that_include_each_other_appear_once(project):
    project.write({"cu/api.h": '#include "b.h"\nint a;\n', "cu/b.h": '#include "api.h"\nint b;\n'})
    assert re.findall(r"int (\w);", project.run()["CUDA_SOURCE"]) == ["b", "a"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('\n#include "gone.h"\n', 'cu/api.h:2: cannot include "gone.h": there is no cu/gone.h'),
        ('int a;\n// """\n', "cu/api.h:2: a triple quote"),
        ('#if A\n#include "b.h"\n#else\n#include "b.h"\n#endif\n', "cu/api.h:4: cu/b.h is inlined"),
    ],
)
def test_what_cannot_be_inlined_is_refused_at_its_line(project, text, expected):
    project.write({"cu/b.h": "int b;\n"})
    (project.root / "cu/api.h").write_text(text)
    assert project.refusal().startswith(expected)
