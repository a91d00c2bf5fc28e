"""`cholkit init --from`: the build must hand `load_inline` what the original file hands it."""

import copy
import inspect
import runpy
import tomllib
from pathlib import Path
from textwrap import dedent

import pytest
from torch.utils import cpp_extension

from cholkit.bundle.build import bundle

SIGNATURE = inspect.signature(cpp_extension.load_inline)
HEAD = '''\
#!POPCORN leaderboard double
#!POPCORN gpu H100
"""Doubles its input."""
from torch.utils.cpp_extension import load_inline

'''
TAIL = "\ndef custom_kernel(data):\n    return data\n"
CUDA = "\n// Doubles.\n#include <cuda_fp16.h>\n\n\n__global__ void twice(half* x) { x[0] *= 2; }\n"
CPP = "\nvoid launch(torch::Tensor x);\n"
TEXTS = f'CUDA = r"""{CUDA}"""\n\nCPP = """{CPP}"""\n\n'


@pytest.fixture
def bring(run):
    def bring(body, *words, head=HEAD):
        Path("mine.py").write_text(head + body + TAIL)
        return run("init", "new", "--from", "mine.py", *words)

    return bring


@pytest.fixture
def same(bring, monkeypatch):
    """Imports the entry, compares the two files' calls, and returns the notes."""

    def calls_of(path):
        calls = []

        def record(*args, **keywords):
            given = SIGNATURE.bind(*args, **keywords).arguments
            call = {key: copy.deepcopy(value) for key, value in given.items() if value}
            for key in {"cpp_sources", "cuda_sources"} & call.keys():
                text = call[key] if isinstance(call[key], str) else "\n".join(call[key])
                call[key] = text.removeprefix("\n").removesuffix("\n")
            calls.append({key: value for key, value in call.items() if value})
            (given.get("extra_ldflags") or []).append("-ltorch")  # As torch does.

        monkeypatch.setattr(cpp_extension, "load_inline", record)
        runpy.run_path(path)
        return calls

    def same(body, **head):
        result = bring(body, **head)
        assert result.exit_code == 0, result.output
        Path("built.py").write_bytes(bundle(Path("new")))
        assert calls_of("built.py") == calls_of("mine.py") != []
        return result.stderr

    return same


def manifest():
    return tomllib.loads(Path("new/submission.toml").read_text())


def files():
    return {path.name: path.read_text() for path in Path("new/csrc").glob("*")}


def test_strings_become_files_and_flags_keys(same):
    call = """
    FLAGS = ["-O3"]
    module = load_inline(
        name="twice",
        cpp_sources=[CPP],
        cuda_sources=CUDA,
        functions=["launch"],
        extra_cflags=["-O1"],
        extra_cuda_cflags=FLAGS + [
            "--use_fast_math",  # Worth 3%.
        ],
        extra_ldflags=["-lcublas"],
        verbose=True,
    )
    """
    assert same(TEXTS + dedent(call).lstrip()) == ""
    assert files() == {"cuda.cu": CUDA[1:], "cpp.cpp": CPP[1:]}
    assert (manifest()["leaderboard"], manifest()["gpu"]) == ("double", "H100")
    assert manifest()["cuda"] == {
        "load_inline": True,
        "source": "csrc/cuda.cu",
        "bindings": "csrc/cpp.cpp",
        "functions": ["launch"],
        "flags": ["-O3", "--use_fast_math"],
        "cpp_flags": ["-O1"],
        "link_flags": ["-lcublas"],
    }
    assert "# Worth 3%.\n" in Path("new/submission.toml").read_text()
    entry = '''\
    """Doubles its input."""
    from torch.utils.cpp_extension import load_inline
    from embedded import EXTENSIONS

    module = load_inline(
        name="twice",
        verbose=True,
        **EXTENSIONS["main"],
    )
    '''
    assert Path("new/entry.py").read_text() == dedent(entry) + TAIL
    assert Path("new/.gitignore").is_file() and Path("new/README.md").is_file()


def test_two_extensions_share_one_file_for_a_common_string(same):
    body = """
    COMMON = "#define WIDTH 4\\n"
    OTHER = "int other() { return WIDTH; }"
    load_inline("first", CPP, [COMMON, CUDA], extra_cuda_cflags=["-O1"])
    load_inline("second", "", COMMON + OTHER, is_python_module=False)
    """
    assert same(TEXTS + dedent(body)) == ""
    assert files()["common.cuh"] == "#define WIDTH 4\n"
    assert sum("define WIDTH" in text for text in files().values()) == 1
    assert [each.get("flags") for each in manifest()["cuda"]["extensions"].values()] == [
        ["-O1"],
        None,
    ]


@pytest.mark.parametrize(
    "body",
    [
        # Joined inside a line, and inside a condition.
        "A = 'int x'\nB = ' = 1;'\nload_inline('a', '', A + B)",
        "A = '#if 1'\nB = 'int x;\\n#endif'\nload_inline('a', '', [A, B])",
        "load_inline('a', 'int é;', 'auto x = \"\\\\n{{ é }}\\t\";')",
        "é = 1; A: str = 'int x;'; load_inline('a', '', A)",
        "try:\n    A = 'int x;'  # Mine.\nfinally:\n    pass\nload_inline('a', '', A)",
        "EXTENSIONS = 'a'\nload_inline(EXTENSIONS, '', 'int x;')",
        "import torch.utils.cpp_extension as c\nc.load_inline('a', '', f'int x{{}};')",
        "def f():\n    a = 'int x;'\n    load_inline('a', '', a, extra_ldflags=['-lm'])\nf(), f()",
        f"CUDA_SOURCE = {CUDA!r}\nload_inline(f'a{{len(CUDA_SOURCE)}}', '', [CUDA_SOURCE])",
    ],
)
def test_other_spellings_move_too(same, body):
    assert same(body) == "" and manifest()["cuda"]["load_inline"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("N = 4\nA = f'int x[{N}];'", "is computed when the entry runs"),
        ("A = 'int N;'.replace('N', 'x')", "is computed when the entry runs"),
        ("A = 'int x;'\nA += 'int y;'", "one plain assignment"),
        ("A = 'int x;'\ndef f():\n    global A\n    A = 'int y;'\nf()", "one plain assignment"),
        ("A = ['int x;']\nA.append('int y;')", "reads `A`, and so does line 7"),
        ("A = 'int x;'\nSIZE = len(A)", "reads `A`, and so does line 7"),
        ("A = 'int x;'\nglobals()['A'] = 'int y;'", "`globals` could reach"),
        ("A = '#include \"mine.h\"'", "would be refused as a file (cannot include"),
        ('A = \'int x; // """\'', "triple quote"),
        ("A = 'int x;\\rint y;'", "would not come back from a file unchanged"),
    ],
)
def test_what_cannot_move_stays_with_a_note(same, body, cause):
    call = "\nload_inline('a', 'int f();', A, extra_cuda_cflags=['-O3'])"
    notes = same(body + call)
    assert "this `load_inline` stays whole: `cuda_sources` " in notes and cause in notes
    assert "cuda" not in manifest() and body + call in Path("new/entry.py").read_text()
    assert cause in Path("new/README.md").read_text()


def test_computed_flags_stay_and_the_texts_move(same):
    body = "F = ['-O3']\nF.append('-g')\nload_inline('a', CPP, CUDA, extra_cuda_cflags=F)"
    assert "`extra_cuda_cflags` stays: it reads `F`" in same(TEXTS + body)
    assert manifest()["cuda"].keys() == {"load_inline", "source", "bindings"}


def test_a_call_that_stays_holds_back_one_that_shares_its_string(same):
    body = "A = 'int x;'\nload_inline('a', '', A)\nload_inline('b', '', [A, '// \"\"\"'])"
    assert same(body).count("stays whole") == 2 and not files()


def test_the_entry_is_not_run_and_its_imports_are_listed(bring):
    result = bring("import numpy.linalg, os\nopen('ran', 'w').write('__global__ void f() {}')")
    assert "mine.py:7: this CUDA or C++ stays" in result.stderr and not Path("ran").exists()
    assert manifest()["python"]["packages"] == ["torch", "triton", "task", "numpy"]


def test_a_file_from_windows_gives_the_same_project(bring, run):
    bring(TEXTS + "load_inline('a', CPP, CUDA)")
    Path("mine.py").write_text(Path("mine.py").read_text(), "utf-8-sig", newline="\r\n")
    run("init", "other", "--from", "mine.py")
    for path in Path("new").rglob("*.*"):
        assert Path("other", *path.parts[1:]).read_bytes() == path.read_bytes()


def test_options_win_over_the_files_lines(bring):
    bring("", "--board", "Triple", "--gpu", "L4")
    assert bundle(Path("new")).startswith(b"#!POPCORN leaderboard triple\n#!POPCORN gpu L4\n")


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("", "give --board and --gpu, or --problem"),
        ("#!POPCORN leaderboard double\n", "give --gpu, or --problem"),
        (HEAD.replace("H100", "a/b"), "'a/b' cannot name a board or a card"),
        (HEAD + "def f(:\n", "mine.py:6: syntax error"),
        (HEAD + "#" * 1_000_000, "more than the leaderboard's 1,000,000 bytes"),
    ],
    ids=range(5),
)
def test_an_unfit_entry_is_refused(bring, head, cause):
    result = bring("", head=head)
    assert result.exit_code == 1 and cause in result.stderr and not Path("new").exists()


@pytest.mark.parametrize(
    ("listed", "option"),
    [("name: other, gpus: [H100]", "--board"), ("name: double, gpus: [L4]", "--gpu")],
)
def test_a_line_that_the_clone_contradicts_is_blamed(bring, listed, option):
    Path("problems/double").mkdir(parents=True)
    Path("problems/all.yaml").write_text(f"problems: [{{directory: double, {listed}}}]")
    error = bring("", "--problem", "problems/double").stderr
    assert f"a #!POPCORN line of mine.py asks for that, and {option} overrides it" in error
    assert "POPCORN" not in bring("", "--problem", "problems/double", option, "none").stderr


def test_an_entry_that_will_not_build_without_a_kernel_gets_a_note(run):
    Path("mine.py").write_text(HEAD + "forward = abs\n")
    assert "needs a `custom_kernel`" in run("init", "new", "--from", "mine.py").stderr
    assert "needs a `custom_kernel`" in Path("new/README.md").read_text()


@pytest.mark.parametrize("name", ["entry.py", "submission.py"])
def test_the_entry_itself_is_never_overwritten(run, name):
    Path(name).write_text(HEAD + TAIL)
    assert "would be overwritten" in run("init", ".", "--from", name).stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: HEAD + TAIL}
