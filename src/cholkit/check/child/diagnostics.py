"""Read what the compilers and the linker print."""

import re
from collections.abc import Iterable
from pathlib import Path

from cholkit.check.protocol import Text
from cholkit.check.report import Kernel
from cholkit.probe import Unavailable, ask

_KERNEL = re.compile(
    r"Compiling entry function '(?P<name>[^']+)' for '(?P<target>\w+)'.*?"
    r"(?P<spill_stores>\d+) bytes spill stores, (?P<spill_loads>\d+) bytes spill loads.*?"
    r"Used (?P<registers>\d+) registers(?:[^\n]*?(?P<shared_memory>\d+) bytes smem)?",
    re.DOTALL,
)
_FIGURES = ("registers", "shared_memory", "spill_stores", "spill_loads")
_FRONT_END_PLACE = re.compile(r"^(\S.*?)\((\d+)\): ", re.MULTILINE)
_PTX_PLACE = re.compile(r"^ptxas (\S+\.ptx), line (\d+); (\w+) *: ", re.MULTILINE)
_STATISTICS = re.compile(r"^(ptxas info|\s+\d+ bytes stack frame).*\n", re.MULTILINE)


def kernels_in(output: str, target: str | None = None) -> list[Kernel]:
    """From the log of `ptxas -v`. It lacks dynamic shared memory, which a launch chooses."""
    found = [each for each in _KERNEL.finditer(output) if target in (None, each["target"])]
    names = _demangled([each["name"] for each in found])
    kernels = [
        Kernel(name=name, **{key: int(each[key] or 0) for key in _FIGURES})
        for name, each in zip(names, found, strict=True)
    ]
    return sorted(kernels, key=lambda kernel: kernel.name)


def _demangled(names: list[str]) -> list[str]:
    if not any(name.startswith("_Z") for name in names):
        return names
    try:
        readable = ask("c++filt", "--no-params", *names)
    except Unavailable:
        return names
    return readable.replace("(anonymous namespace)::", "").splitlines()


def located(output: str, folder: Path) -> str:
    """nvcc's output with each place as `file:line`. `folder` holds the files that it kept."""

    def source_of(place: re.Match[str]) -> str:
        ptx = (folder / place[1]).read_text(encoding="utf-8", errors="replace")
        before = "\n".join(ptx.split("\n")[: int(place[2])])
        for file, line in re.findall(r"\.loc\s+(\d+) (\d+)", before)[-1:]:
            for path in re.findall(rf'\.file\s+{file} "(.*?)"', ptx):
                return f"{path.removeprefix(f'{folder.resolve()}/')}:{line}: {place[3]}: "
        return place[0]

    output = _FRONT_END_PLACE.sub(r"\1:\2: ", _STATISTICS.sub("", output))
    return _PTX_PLACE.sub(source_of, output).strip()


def traced(report: str, file: str, content: str, texts: Iterable[Text]) -> str:
    """Turns each place in `file`, which holds `content`, into the source that the line is from."""
    origins: dict[int, str] = {}
    for each in texts:
        body = each.text.lstrip("\n")
        if body.strip() and (start := content.find(body.rstrip())) >= 0:
            first = content.count("\n", 0, start) + 1
            origins |= enumerate(each.origins[len(each.text) - len(body) :], first)
    place = rf"(?<![\w/.-]){re.escape(file)}:(\d+)"
    return re.sub(place, lambda found: origins.get(int(found[1]), found[0]), report)


def undefined_symbols(output: str) -> list[str]:
    found = re.findall(r"undefined (?:reference to [`'](.+)'|symbol: (.+))$", output, re.MULTILINE)
    return list(dict.fromkeys(map("".join, found)))
