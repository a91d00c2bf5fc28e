"""`undefined`: CUDA branches that a file leaves out."""

import pytest

from cholkit.bundle.build import bundle

SOURCE = """
#ifdef OLD
#include "old.h"
#if WIDE
int old_wide;
#else
int old_narrow;
#endif
#else
#ifndef WIDE
int narrow;
#elif WIDE
int wide;
#endif
#endif
#ifndef OLD /* a comment */
int modern;
#else
int ancient;
#endif
int line = __LINE__;
"""


@pytest.fixture(autouse=True)
def sources(project):
    added = 'undefined = ["OLD"]\n\n[profiles.all]\nundefined = []\n\n[routes]'
    project.replace("submission.toml", "[routes]", added)
    project.write({"cu/api.cu": SOURCE, "cu/old.h": "int old_header;\n"})


def test_the_rest_is_the_same_program(project):
    sources, bundled = project.preprocess_both_ways(defines=[(), ["-DWIDE=1"], ["-DWIDE=0"]])
    assert sources == bundled and "narrow;" in bundled[0] and "wide;" in bundled[1]
    assert not any(word in project.build() for word in ("OLD", "old_", "ancient"))


def test_a_profile_may_keep_them(project):
    assert b"int old_header;" in bundle(project.root, "all")


def test_what_is_left_out_does_not_count_towards_the_size(project):
    project.write({"cu/old.h": "int old_header;\n" * 200_000})
    assert "int modern;" in project.build()


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("cu/api.cu", "#else\nint ancient", "#elif A\nint ancient", "api.cu:17: #elif cannot"),
        ("cu/api.cu", "int modern;", "#define OLD", "api.cu:16: defines OLD"),
        ("submission.toml", "[profiles", "defines.OLD = 1\n[profiles", "also listed"),
    ],
)
def test_a_broken_promise_is_refused(project, file, old, new, words):
    project.replace(file, old, new)
    assert words in project.refusal()
