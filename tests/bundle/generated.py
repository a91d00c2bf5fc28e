"""Random projects, in which a few names clash everywhere and each step prints what it sees."""

import random

NAMES = ["BLOCK", "tile", "_h", "sum", "e"]
MODULES = ["one", "two", "pkg", "pkg.inner", "pkg.deep.leaf", "app.helper"]
PACKAGES = {"pkg"}

# Each binds the name to a number. `value` is an expression, and `tag` is unique in the project.
BINDINGS = [
    "{name} = {value}",
    "{name}: int = {value}",
    "{name}, _ = {value}, 0",
    "for {name} in [{value}]:\n    pass",
    "[{name} := x for x in [{value}]]",
    "match [{value}]:\n    case [{name}]:\n        pass",
    "if {value}:\n    {name} = {number}\nelse:\n    {name} = 0",
    "from math import e as {name}",
    "def {tag}():\n    global {name}\n    {name} = {value}\n{tag}()",
]
# Each reads a name that is bound, at once or when the kernel is called.
READS = [
    "print('{tag}', {name}, f'{{{name}:.1f}}', __name__ == '__main__')",
    "LATER.append(lambda: {name})",
    "LATER.append(lambda {name}={name}: [{name} for {name} in [{name} + 1]])",
    "class C{tag}:\n    {name} = {name} + 1\n    def get(self):\n        return {name}\n"
    "LATER.append(lambda: (C{tag}.{name}, C{tag}().get()))",
    "def {tag}():\n    global {name}\n    {name} += 1\n    return dict({name}={name})\n"
    "LATER.append({tag})",
    "def {tag}(x: type({name})): pass\nprint(type({tag}.__annotations__['x']))",
    "def step():\n    return {name}\nLATER.append(step)\nprint(step.__name__)",
]
REFLECTION = [
    "print(sorted(each for each in globals() if each in {names!r}), eval('{name}'))",
    "import sys\nprint(getattr(sys.modules[__name__], '{name}'))",
    "import enum\nclass Mode(enum.Enum):\n    A = {name}\nprint(Mode.A, Mode.__qualname__)",
    "import pickle\nclass Box:\n    size = {name}\n"
    "print(pickle.loads(pickle.dumps(Box)) is Box, Box.__module__ == __name__)",
    "import dataclasses, typing\nT = type({name})\n@dataclasses.dataclass\nclass Row:\n"
    "    x: 'T' = 1\nprint(Row(), typing.get_type_hints(Row))",
    "def {tag}(): pass\nLATER.append(lambda: {tag}.__globals__['{name}'])",
    "import inspect\ndef {tag}():\n    return {number}\n"
    "print(inspect.getsource({tag}).split(), inspect.getmodule({tag}).{name})",
]
# Each imports `other` from `module`, and leaves `name` bound.
IMPORTS = [
    "from {module} import {other}\n{name} = {other}\nLATER.append(lambda: {other})",
    "from {module} import {other} as {name}",
    "import {module}\n{name} = {module}.{other}",
    "import {module} as {tag}\n{tag}.{other} += 1\n{name} = {tag}.{other}",
    "import {module} as {tag}\n{name} = getattr({tag}, '{other}')",
    "import os, {module}; {name} = {module}.{other}",
    "try:\n    from {module} import {other} as {name}\nexcept ImportError:\n    {name} = 0",
    "try: from {module} import absent as {name}\nexcept ImportError: {name} = {number}",
    "{name} = 1\nif {number} % 2:\n    from {module} import {other} as {name}",
    "{name} = 2\ndef {tag}():\n    from {module} import {other}\n    return {other}\n"
    "LATER.append({tag})",
    "{name} = 3\nimport {module}\ndef {tag}():\n    {other} = {module}.{other}\n"
    "    return {other}\nLATER.append({tag})",
    "{name} = 4\nif __name__ == '__main__':\n    from {module} import {other} as {name}",
    "from {module} import *\n{name} = 5",
    "import importlib\n{name} = importlib.import_module('{module}').{other}",
    "import importlib.util\n{name} = len(importlib.util.find_spec('{module}').name)",
    "import {module} as {tag}\nvars({tag})['{other}'] += 1\n{name} = len({tag}.__name__)",
    # Both threads must see the module whole, although it sleeps while it is imported.
    "from concurrent.futures import ThreadPoolExecutor\n{name} = 6\ndef {tag}(_):\n"
    "    import slow\n    return slow.TABLE[0]\n"
    "LATER.append(lambda: list(ThreadPoolExecutor(2).map({tag}, 'ab')))",
]
IDLE = [
    "print('{tag}', os.environ.get('STEP'))\nos.environ['STEP'] = '{tag}'",
    "print(sum if isinstance(sum, int | float) else sum([1, 2]))",
    "print('''{tag}\n  text''')",
    "try:\n    import absent\nexcept ImportError as error:\n    print(error)",
]
FIXED = {
    "later.py": "LATER = []\n",
    "slow.py": "import time\nTABLE = []\ntime.sleep(0.01)\nTABLE.append(1)\n",
}
KERNEL = "def custom_kernel(data):\n    return [each() for each in list(LATER)]\n"


def python_project(seed):
    """Files by name. Each module imports only earlier ones, and a package precedes its modules."""
    draw, files, bound = random.Random(seed), dict(FIXED), {}
    chosen = [module for module in MODULES if draw.random() < 0.7]
    for index, module in enumerate([*chosen, "app.entry"]):
        lines = ["from __future__ import annotations"] * (draw.random() < 0.2)
        lines += ["import os", "from later import LATER", f"print('{module}')"]
        names = []
        for step in range(draw.randint(3, 7)):
            fields = {"name": draw.choice(NAMES), "names": NAMES, "tag": f"t{index}{step}"}
            fields |= {"number": draw.randrange(100), "value": draw.choice([*names, "7"])}
            kinds = [
                BINDINGS,
                IDLE,
                *[READS, REFLECTION] * bool(names),
                *[IMPORTS] * 3 * bool(bound),
            ]
            kind = draw.choice(kinds) if names else draw.choice([BINDINGS, *kinds[2:]])
            if kind in (READS, REFLECTION):
                fields["name"] = draw.choice(names)
            elif kind is IMPORTS:
                fields["module"] = draw.choice(list(bound))
                fields["other"] = draw.choice(bound[fields["module"]])
            lines.append(draw.choice(kind).format(**fields))
            names += [fields["name"]] * (kind is not IDLE)
        bound[module] = names
        path = module.replace(".", "/") + ("/__init__.py" if module in PACKAGES else ".py")
        files[path] = "\n".join(lines) + "\n"
    files["app/entry.py"] += KERNEL
    return files


# Projects of these are often flat, and otherwise just miss being so.
NEARLY_FLAT = [
    *["{own} = {number}", "from {module} import {other}\nLATER.append(lambda: {other})"] * 8,
    *["import os", "from math import tau", "print('{own}')", "__all__ = ['{own}']"] * 3,
    "{other} = {number}",
    "def bump_{own}():\n    global {own}\n    {own} += 1\nLATER.append(bump_{own})",
    "try:\n    print({other})\nexcept NameError:\n    print('unbound')",
    "from cmath import sqrt\nLATER.append(lambda: sqrt(4))",
    "from math import sqrt\nLATER.append(lambda: sqrt(4))",
    "abs = float",
    "LATER.append(lambda: abs(-1))",
    "print([each for each in dir() if each.startswith('v')])",
    "def f_{own}(x: int): pass\nprint(f_{own}.__annotations__)",
]


def nearly_flat_project(seed):
    draw, files = random.Random(seed), dict(FIXED)
    for index, path in enumerate(["m0.py", "m1.py", "m2.py", "app/entry.py"]):
        lines = ["from __future__ import annotations"] * (draw.random() < 0.2)
        lines += ["from later import LATER", f"v{index} = 0"]
        lines += [f"from m{index - 1} import v{index - 1}"] * bool(index)
        for _ in range(3 if index else 0):
            other = draw.randrange(index)
            fields = {"own": f"v{index}", "module": f"m{other}", "other": f"v{other}"}
            lines.append(draw.choice(NEARLY_FLAT).format(**fields, number=draw.randrange(100)))
        files[path] = "\n".join(lines) + "\n"
    files["app/entry.py"] += KERNEL
    return files


TRITON_MODULE = """{future}
import triton
import triton.language as tl
{imports}
STEP = tl.constexpr({number})

@triton.jit
def helper(x):
    {text}
    return {call} + STEP

@triton.jit
def kernel(out, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, helper(at))
"""
TRITON_IMPORTS = [
    ("import {0}", "{0}.helper(x)"),
    ("from {0} import helper as inner", "inner(x)"),
    ("import {0}\nchosen = {0}", "chosen.helper(x) * {0}.STEP"),
]
TRITON_TEXTS = [
    "pass",
    '"""A helper.\n\n    In detail.\n    """',
    'x += len("""\n{\n  a;\n}\n""")',
    'x += len("""\n      a""")',
]


def triton_project(seed):
    """Modules with kernels of the same names, each of which calls into the one before."""
    draw, files = random.Random(seed), {}
    for index in range(3):
        imports, call = draw.choice(TRITON_IMPORTS) if index else ("", "x")
        files[f"k{index}.py"] = TRITON_MODULE.format(
            future="from __future__ import annotations" * draw.randrange(2),
            imports=imports.format(f"k{index - 1}"),
            call=call.format(f"k{index - 1}"),
            number=draw.randrange(100),
            text=draw.choice(TRITON_TEXTS),
        )
    eager = "from k2 import kernel\ndef custom_kernel(out):\n"
    lazy = "def custom_kernel(out):\n    from k2 import kernel\n"
    launch = "    kernel[(1,)](out, 4)\n    return out.tolist()\n"
    return files | {"app/entry.py": draw.choice([eager, lazy]) + launch}


WRAPPERS = [
    "{body}",
    "#pragma once\n{body}",
    "// A heading.\n#pragma once\n{body}",
    "#ifndef G{n}\n#define G{n}\n{body}#endif\n",
    "#if !defined(G{n})\n#define G{n} 1\n#pragma once\n{body}#endif // G{n}\n",
    "#ifndef G{n}\n#define G{n}\n{body}#else\nagain{n}\n#endif\n",
    "#ifndef G0\n#define G0\n{body}#endif\n",
    "#ifdef A\n#pragma once\n#endif\n{body}",
]
PIECES = [
    '#include "h{m}.h"\n',
    '#include "h{m}.h"\n',
    '/* one\n two */ # inc\\\nlude "h{m}.h" // three \\\n four\n',
    '#if A\n#include "h{m}.h"\n#elif B\n#include "h{k}.h"\n#endif\n',
    '#ifdef B\nb(__LINE__)\n#else\n#include "h{m}.h"\n#endif\n',
    '#if __has_include("h{m}.h") && !__has_include("absent.h")\nfound\n#endif\n',
    'R"x(\n#include "h{m}.h"\n)" /* )x" 1\'000 \'"\' "//" __LINE__\n',
    '/*\n#include "h{m}.h"\n*/\n',
    "#undef G{m}\n",
    "#define G{m} 1\n",
]


def cuda_project(seed):
    """Files by name. Each header includes only earlier ones."""
    draw, files = random.Random(seed), {}
    for n in range(6):
        pieces = [draw.choice(PIECES) for _ in range(draw.randint(1, 4) if n else 0)]
        pieces = [piece.format(m=draw.randrange(n), k=draw.randrange(n)) for piece in pieces]
        pieces.insert(draw.randint(0, len(pieces)), f"code{n}(__FILE__, __LINE__)\n")
        files[f"cu/h{n}.h"] = draw.choice(WRAPPERS).format(n=n, body="".join(pieces))
    pieces = (draw.choice(PIECES).format(m=draw.randrange(6), k=5) for _ in range(8))
    return files | {"cu/api.cu": "".join(pieces) + "end(__LINE__)\n"}
