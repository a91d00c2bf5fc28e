"""Idioms that the generated projects do not reach. Each prints the same as sources and bundled."""

import pytest

# Each gives the entry's opening lines, what its kernel returns, and the other modules.
IDIOMS = {
    "a function named after its module": (
        "from ops import gemm\nimport ops.gemm as again",
        "gemm(), again()",
        {"ops/__init__.py": "from .gemm import gemm", "ops/gemm.py": "def gemm(): return 1"},
    ),
    "a package that uses its own modules": (
        "import ops",
        "ops.total, ops.a.N",
        {
            "ops/__init__.py": "BASE = 5\nfrom . import a\nfrom .b import N\ntotal = a.N + b.N",
            "ops/a.py": "from ops import BASE\nN = BASE",
            "ops/b.py": "from . import a\nN = a.N * 2",
        },
    ),
    "modules that import each other": (
        "import a",
        "a.f(), a.late()",
        {
            "a.py": "N = 1\nimport b\nN = 2\ndef f(): return b.g()\n"
            "def late():\n    import c\n    return c.h()",
            "b.py": "import a\nfrom a import N\ndef g(): return N, a.N",
            "c.py": "import d\ndef h(): return d.k()\nM = 3",
            "d.py": "import c\ndef k(): return c.M",
        },
    ),
    "variants chosen at run time": (
        "import a, b",
        "[(m.__name__, m.run(), hasattr(m, 'N'), 'N' in dir(m), vars(m)['run']()) for m in (a, b)]",
        {"a.py": "N = 1\ndef run(): return N", "b.py": "def run(): return 2"},
    ),
    "a module of the one type that Triton accepts": (
        "import sys\nimport a\nchosen = a\nchosen.new = 2",
        "type(chosen) is type(sys), chosen.bump(), chosen.N, a.new, 'N' in dir(a), hasattr(a, 'x')",
        {"a.py": "N = 0\ndef bump():\n    global N\n    N += 1"},
    ),
    "a setting changed from outside": (
        "import config\nfrom config import N, get\nconfig.N = 2\nconfig.new = 3\ndel config.old",
        "N, get(), config.N, config.new, hasattr(config, 'old')",
        {"config.py": "N = old = 1\ndef get(): return N"},
    ),
    "an optional module that fails halfway": (
        "try:\n    import fast\nexcept ImportError:\n    fast = None\n"
        "import contextlib\nwith contextlib.suppress(ImportError):\n    from fast import run",
        "fast",
        {"fast.py": "print('trying')\nimport flash_attention\ndef run(): pass"},
    ),
    "an optional name that is bound on one path": (
        "try:\n    from a import N\nexcept ImportError:\n    N = 'none'\n"
        "try:\n    import app.tuned\nexcept ModuleNotFoundError as error:\n    print(error)",
        "N",
        {"a.py": "if not 1:\n    N = 1"},
    ),
    "imports for the type checker": (
        "import typing\nif typing.TYPE_CHECKING:\n    @absent\n    def g(): ...\n"
        "    import numpy\n    from a import T\n"
        "else:\n    T = int\ndef f(x: 'T'): pass",
        "typing.get_type_hints(f)",
        {"a.py": "print('must not run')\nT = str"},
    ),
    "quoted types that clash": (
        "import typing\nfrom a import f\nT = str",
        "typing.get_type_hints(f)",
        {"a.py": "import typing\nT = int\ndef f(x: 'list[T]', y: typing.Literal['T']): pass"},
    ),
    "annotations postponed in one module": (
        "from a import f\ndef g(x: int): pass",
        "f.__annotations__, g.__annotations__",
        {"a.py": "from __future__ import annotations\ndef f(x: Later | None) -> 'int': pass"},
    ),
    "a registry by function name": (
        "import a, b\nfrom registry import KERNELS",
        "[(name, kernel()) for name, kernel in KERNELS]",
        {
            "registry.py": "KERNELS = []\ndef add(f): KERNELS.append((f.__name__, f))",
            "a.py": "from registry import add\n@add\ndef run(): return 1",
            "b.py": "from registry import add\nif 1:\n    @add\n    class run(int): pass",
        },
    ),
    "what a module knows of itself": (
        "'''The entry.'''\nfrom app.helper import FACTS",
        "FACTS, __doc__",
        {"app/helper.py": "'''Help.'''\nFACTS = f'{__name__}', __package__, __doc__"},
    ),
    "an exception's name, which Python deletes": (
        "from math import e\nimport a",
        "e",
        {"a.py": "try:\n    int('x')\nexcept ValueError as e:\n    print(e)"},
    ),
    "one name imported twice": (
        "from math import sqrt\nfrom cmath import sqrt\nimport a",
        "sqrt(4), a.sqrt(4), a.os",
        {"a.py": "from math import sqrt\nimport os.path\nimport app.helper\nos = os.path.sep"},
    ),
    "an outside function that is patched": (
        "import os\nfrom a import getpid as real\nos.getpid = int\nfrom os import getpid",
        "getpid(), real() > 0",
        {"a.py": "from os import getpid"},
    ),
    "a builtin that is wrapped": (
        "from a import abs as wrapped",
        "wrapped(-1), abs(-1)",
        {"a.py": "real = abs\ndef abs(x): return 10 * real(x)"},
    ),
    "patterns and keywords": (
        "from a import f\nreal = rest = 0",
        "f(3j), f({1: 2})",
        {
            "a.py": "real = rest = 5\ndef f(x):\n    match x:\n"
            "        case complex(real=y): return y, real\n        case {**rest}: return rest"
        },
    ),
    "a module's constant as a pattern": (
        "import a\ndef f(x):\n    match x:\n        case {a.N: _}: return 'key'\n"
        "        case a.N: return 'equal'\n        case a.Mode.FAST: return 'fast'",
        "[f(x) for x in (1, 2, 3, {1: 0})]",
        {"a.py": "N = 1\nclass Mode:\n    FAST = 2"},
    ),
    "names that the template defines": (
        "import app.embedded\nCUDA_SOURCE = 'mine'",
        "CUDA_SOURCE, app.embedded.TARGET_GPU",
        {"app/embedded.py": "TARGET_GPU = 'B200'"},
    ),
    "star imports": (
        "from ops import *\nfrom a import *",
        "gemm.N, public, '_private' in globals(), 'unlisted' in globals()",
        {
            "ops/__init__.py": "__all__ = ['gemm']\nunlisted = 1",
            "ops/gemm.py": "N = 1",
            "a.py": "public = _private = 2",
        },
    ),
    "a package that loads its modules when asked": (
        "import ops",
        "ops.gemm.N",
        {
            "ops/__init__.py": "from importlib import import_module as load\n"
            "def __getattr__(name): return load('.' + name, __name__)",
            "ops/gemm.py": "N = 1",
        },
    ),
    "modules chosen by name": (
        "import importlib.util",
        "[importlib.import_module(f'sm_{n}').N for n in (80, 90)], "
        "[bool(importlib.util.find_spec(name)) for name in ('fast', 'absent')]",
        {"sm_80.py": "N = 80", "sm_90.py": "N = 90", "fast.py": "", "script.py": "# upstream"},
    ),
    "a module that imports the entry": (
        "N = 1\nfrom . import late\nN = 2",
        "late.get(), late.N",
        {"app/late.py": "from app import entry\nN = entry.N\ndef get(): return entry.N"},
    ),
    "a submodule that replaces a name of its package": (
        "from ops import gemm as before\nfrom ops.gemm import N\nfrom ops import gemm",
        "before, gemm.N",
        {"ops/__init__.py": "gemm = 1", "ops/gemm.py": "N = 2"},
    ),
    "an import that is tried both ways": (
        "try:\n    from ..a import N\nexcept ImportError:\n    from a import M as N",
        "N",
        {"a.py": "N, M = 1, 2"},
    ),
    "text that black would tidy": (
        "from a import f, C\ndef g():\n  ' one '\n  if 1: '''\n\ttwo  \n '''",
        "f.__doc__, C.__doc__, g.__doc__",
        {"a.py": 'def f():\n  """\n\tall:  \n\n   x\\\n y"""\nclass C: \'"""_"""\'; x = 1'},
    ),
    "strings of several lines in a branch": (
        "import a",
        "a.f('é'), a.f.__doc__, a.TEXT, a.__doc__",
        {
            "a.py": "'''A\nmodule.'''\nimport functools\nTEXT = '''\n a\\\n'''\n\f\n"
            "@functools.cache\ndef f(x):\n\t'''é\nb'''\n"
            "\treturn 'é', rf'''\n{{\\d{x!r:>4}\n{x=}''' '\\\n', b'''\n'''"
        },
    ),
}


@pytest.mark.parametrize("idiom", IDIOMS)
def test_the_bundle_means_what_the_sources_mean(project, idiom):
    opening, result, modules = IDIOMS[idiom]
    project.write(modules)
    project.write({"app/entry.py": f"{opening}\ndef custom_kernel(data):\n    return {result}\n"})
    sources, bundled = project.run_both_ways()
    assert bundled == sources
