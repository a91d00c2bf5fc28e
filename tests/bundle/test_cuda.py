"""Inlining CUDA sources."""

import re

import pytest


def test_each_source_has_its_own_copy_of_a_header(project):
    names = project.run()
    header = '\n#line 2 "cu/api.h"\nint answer();\n'
    assert names["CPP_SOURCE"] == header
    assert names["CUDA_SOURCE"] == header + '#line 2 "cu/api.cu"\nint answer() { return 42; }\n'


def test_the_compiler_sees_the_same_code_files_and_lines(project):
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
    sources, bundled = project.preprocess_both_ways(defines=[(), ("-DFAST",)])
    assert bundled == sources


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


def test_guarded_headers_that_include_each_other_appear_once(project):
    project.write({"cu/api.h": '#pragma once\n#include "b.h"\nint a;\n'})
    project.write({"cu/b.h": '#ifndef B\n#define B\n#include "api.h"\nint b;\n#endif\n'})
    assert re.findall(r"int (\w);", project.run()["CUDA_SOURCE"]) == ["b", "a"]


def test_a_header_without_a_guard_is_read_at_every_include(project):
    use = '#define X(n) {}(n)\n#include "sizes.def"\n#undef X\n'
    project.write(
        {"cu/api.cu": use.format("make") + use.format("call"), "cu/sizes.def": "X(1) X(2)"}
    )
    sources, bundled = project.preprocess_both_ways()
    assert bundled == sources == [["make(1)", "make(2)", "call(1)", "call(2)"]]


def test_a_lattice_of_guarded_headers_stays_small_under_conditions(project):
    for level in range(30):
        for side in "ab":
            below = "".join(f'#include "{each}{level - 1}.h"\n' for each in "ab" if level)
            guard = f"{side}{level}".upper()
            project.write(
                {f"cu/{side}{level}.h": f"#ifndef {guard}\n#define {guard}\n{below}#endif"}
            )
    project.write({"cu/api.cu": '#if X\n#include "a29.h"\n#else\n#include "b29.h"\n#endif\n'})
    assert project.run()["CUDA_SOURCE"].count("#define A0\n") == 2


def test_include_dirs_and_defines_act_as_the_compilers_options_do(project):
    options = 'include_dirs = ["first", "second"]\ndefines = { N = 4, T = "long int", ON = true }'
    project.replace("submission.toml", "[routes]", f"{options}\n[routes]")
    project.write({"first/a.h": "first_a", "second/a.h": "second_a", "cu/a.h": "beside_a"})
    project.write({"second/lib/b.h": '#include "c.h"\nb', "second/lib/c.h": "c"})
    project.write({"cu/api.cu": '#include <a.h>\n#include "a.h"\n#include "lib/b.h"\nN T ON'})
    flags = ("-Ifirst", "-Isecond", "-DN=4", "-DT=long int", "-DON")
    sources, bundled = project.preprocess_both_ways(*flags)
    assert bundled == sources == [["first_a", "beside_a", "c", "b", "4", "long", "int", "1"]]


def test_a_header_of_the_server_stays_an_include(project):
    names = ["<any.h>", '"cutlass/cutlass.h"', '"stdint.h"', '"vector"', '"cuda_fp16.h"']
    includes = "".join(f"#include {name}\n" for name in names)
    project.write({"cu/api.cu": includes})
    assert project.run()["CUDA_SOURCE"].endswith(includes)


def test_a_missing_header_under_a_condition_gets_a_note(project, cholkit):
    project.write({"cu/api.cu": '#ifdef TUNED\n#include "tuned.h"\n#endif\n'})
    result = cholkit("build", project.root)
    assert result.exit_code == 0
    assert result.stderr.startswith('note: cu/api.cu:2: cannot include "tuned.h"')


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('\n#include "gone.h"\n', 'cu/api.h:2: cannot include "gone.h": there is no such file'),
        ('\n#include "cu/b.h"\n', 'cu/api.h:2: cannot include "cu/b.h"'),
        ('\n#include "../gone.h"\n', 'cu/api.h:2: cannot include "../gone.h"'),
        ('int a;\n// """\n', "cu/api.h:2: a triple quote"),
        ('\n#include "api.h"\n', "cu/api.h:2: cu/api.h includes itself"),
        ('#define B "b.h"\n#include B\n', "cu/api.h:2: the bundler expands no macro"),
        ("\n#if __has_include(B)\n#endif\n", "cu/api.h:2: the bundler expands no macro"),
        ('\n#include_next "b.h"\n', "cu/api.h:2: a header of the project takes #include"),
        ("\n#ifdef A\n", "cu/api.h:2: this #ifdef has no #endif"),
        ("\n#endif\n", "cu/api.h:2: this #endif has no #if"),
        ("\n/* a\nb\n", "cu/api.h:2: this comment never ends"),
        ('\nR"x(a)"\n', "cu/api.h:2: this raw string never ends"),
        ("\n#define A \\\n", "cu/api.h:2: the file ends with a backslash"),
    ],
)
def test_what_cannot_be_inlined_is_refused_at_its_line(project, text, expected):
    project.write({"cu/b.h": "int b;\n"})
    (project.root / "cu/api.h").write_text(text)
    assert project.refusal().startswith(expected)
