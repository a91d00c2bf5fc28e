"""The bundler reads flags, links, macros and dead code as the compiler does."""

import json

import pytest

GUARDED = "#ifndef TILE\n#define TILE 64\ntile\n#endif\n"


def with_flags(project, flags, more=""):
    project.replace("submission.toml", "[routes]", f"flags = {json.dumps(flags)}\n{more}\n[routes]")


def tokens(project, *flags, defines=()):
    sources, bundled = project.preprocess_both_ways(*flags, defines=defines)
    assert bundled == sources
    return " ".join(sources[0])


@pytest.mark.parametrize(
    "flags",
    [
        ["-Iinc"],
        ["-I", "./inc"],
        ["-O3 -I inc"],
        ["--include-path=cu,inc"],
        ["-isystem", "inc"],
        ["-Xcompiler=-Wall,-Iinc"],
        ["-Xcompiler", "'-Wall -Iinc'"],
    ],
    ids=" ".join,
)
def test_a_header_behind_a_relative_flag_is_inlined(project, flags):
    with_flags(project, flags)
    project.write({"inc/a.h": "a", "inc/b.h": "b", "cu/api.cu": '#include "a.h"\n#include <b.h>'})
    assert tokens(project, "-Iinc") == "a b"


def test_only_a_folder_of_the_server_excuses_a_missing_header(project):
    project.write({"inc/a.h": "a", "cu/api.cu": '#include "gone.h"'})
    with_flags(project, ["-Iinc"])
    assert project.refusal().startswith('cu/api.cu:1: cannot include "gone.h"')
    project.replace("submission.toml", "-Iinc", "-I/opt/inc")
    assert '#include "gone.h"' in project.build()


def test_a_flag_that_includes_a_header_of_the_project_is_refused(project):
    with_flags(project, ["-include", "cu/api.h"])
    assert "a flag includes cu/api.h" in project.refusal()


@pytest.mark.parametrize(
    "flags", [["-DOLD"], ["-D", "OLD=1"], ["-DA,OLD"], ["--define-macro=OLD"], ["-Xcompiler=-DOLD"]]
)
def test_a_flag_may_not_define_what_is_promised_to_be_undefined(project, flags):
    with_flags(project, flags, 'undefined = ["OLD"]')
    assert "a flag defines OLD" in project.refusal()


def test_a_flag_may_define_a_guard(project):
    with_flags(project, ["-DA_H", "-DOLDER"], 'undefined = ["OLD"]')
    project.write({"cu/a.h": '#ifndef A_H\n#define A_H\n#include "b.h"\n#endif'})
    project.write({"cu/b.h": "#pragma once\nb", "cu/api.cu": '#include "a.h"\n#include "b.h"'})
    assert tokens(project, defines=[["-DA_H"]]) == "b"


def test_two_dots_leave_a_linked_folder_through_its_target(project):
    project.write({"lib/sub/a.h": '#include "../b.h"', "lib/b.h": "right", "cu/b.h": "wrong"})
    project.write({"cu/api.cu": '#include "link/a.h"\n#include "link/../b.h"'})
    (project.root / "cu/link").symlink_to("../lib/sub")
    assert tokens(project) == "right right"


def test_a_linked_file_includes_from_beside_the_link(project):
    project.write({"lib/a.h": '#include "b.h"', "lib/b.h": "wrong", "cu/b.h": "right"})
    project.write({"cu/api.cu": '#include "a.h"'})
    (project.root / "cu/a.h").symlink_to("../lib/a.h")
    assert tokens(project) == "right"


@pytest.mark.parametrize("pop", ['#pragma pop_macro("TILE")', "POP"])
def test_a_popped_guard_lets_its_header_in_again(project, pop):
    start = '#define POP _Pragma("pop_macro(\\"TILE\\")")\n#pragma push_macro("TILE")\n'
    project.write({"cu/a.h": GUARDED, "cu/api.cu": f'{start}#include "a.h"\n{pop}\n#include "a.h"'})
    assert tokens(project) == "tile tile"


def test_a_header_that_is_skipped_does_not_restore_an_undefined_guard(project):
    project.write({"cu/a.h": GUARDED, "cu/b.h": '#ifndef B\n#define B\n#include "a.h"\n#endif'})
    first = '#ifndef X\n#include "b.h"\n#endif\n#undef TILE\n'
    project.write({"cu/api.cu": f'{first}#include "b.h"\n#include "a.h"'})
    assert tokens(project, defines=[[], ["-DX"]]) == "tile tile"


def test_prose_under_if_0_is_only_text(project):
    prose = """it isn't for src/*.cu\n5" of /* rain\n# include the rest\n#include "gone.h"\n"""
    code = f'#if 0\n{prose}#if A\n#else\n#include B\n#endif\n#else\n#include "a.h"\n#endif\n/**/'
    project.write({"cu/a.h": "a", "cu/api.cu": code})
    assert tokens(project) == "a"


@pytest.mark.slow
def test_conditions_may_be_nested_thousands_deep(project):
    code = '#ifndef X\n#include "a.h"\n' * 5000 + "#endif\n" * 5000
    with_flags(project, [], 'undefined = ["OLD"]')
    project.write({"cu/a.h": GUARDED, "cu/api.cu": code})
    assert tokens(project, defines=[[], ["-DX"]]) == "tile"


@pytest.mark.slow
def test_lines_that_add_nothing_count_towards_a_limit(project):
    project.write({"cu/a.h": "\n" * 10_000, "cu/api.cu": '#include "a.h"\n' * 200})
    assert "the includes come to more than 1,000,000 lines" in project.refusal()
