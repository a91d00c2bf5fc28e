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
]
IDLE = [
    "print('{tag}', os.environ.get('STEP'))\nos.environ['STEP'] = '{tag}'",
    "print(sum if isinstance(sum, int | float) else sum([1, 2]))",
    "print('''{tag}\n  text''')",
    "try:\n    import absent\nexcept ImportError as error:\n    print(error)",
]
KERNEL = "def custom_kernel(data):\n    return [each() for each in list(LATER)]\n"


def python_project(seed):
    """Files by name. Each module imports only earlier ones, and a package precedes its modules."""
    draw, files, bound = random.Random(seed), {"later.py": "LATER = []\n"}, {}
    chosen = [module for module in MODULES if draw.random() < 0.7]
    for index, module in enumerate([*chosen, "app.entry"]):
        lines = ["from __future__ import annotations"] * (draw.random() < 0.2)
        lines += ["import os", "from later import LATER", f"print('{module}')"]
        names = []
        for step in range(draw.randint(3, 7)):
            fields = {"name": draw.choice(NAMES), "tag": f"t{index}{step}"}
            fields |= {"number": draw.randrange(100), "value": draw.choice([*names, "7"])}
            kinds = [BINDINGS, IDLE, *[READS] * 2 * bool(names), *[IMPORTS] * 3 * bool(bound)]
            kind = draw.choice(kinds) if names else draw.choice([BINDINGS, *kinds[2:]])
            if kind is READS:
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
