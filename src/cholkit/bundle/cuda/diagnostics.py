"""Read what nvcc and ptxas print."""

import re
from dataclasses import dataclass
from pathlib import Path

from cholkit.probe import Unavailable, ask

_KERNEL = re.compile(
    r"Compiling entry function '(?P<name>[^']+)'.*?"
    r"(?P<stores>\d+) bytes spill stores, (?P<loads>\d+) bytes spill loads.*?"
    r"Used (?P<registers>\d+) registers(?:[^\n]*?(?P<shared>\d+) bytes smem)?",
    re.DOTALL,
)
_FRONT_END_PLACE = re.compile(r"^(\S.*?)\((\d+)\): ", re.MULTILINE)
_PTX_PLACE = re.compile(r"^ptxas (\S+\.ptx), line (\d+); (\w+) *: ", re.MULTILINE)
_STATISTICS = re.compile(r"^(ptxas info|\s+\d+ bytes stack frame).*\n", re.MULTILINE)


@dataclass(frozen=True)
class Kernel:
    name: str
    registers: int
    # In bytes. Dynamic shared memory is chosen at the launch, and is not counted.
    shared_memory: int
    spill_stores: int
    spill_loads: int


def kernels_in(output: str) -> list[Kernel]:
    found = list(_KERNEL.finditer(output))
    names = _demangled([each["name"] for each in found])
    kernels = [
        Kernel(name, *(int(each[key] or 0) for key in ("registers", "shared", "stores", "loads")))
        for name, each in zip(names, found, strict=True)
    ]
    return sorted(kernels, key=lambda kernel: kernel.name)


def _demangled(names: list[str]) -> list[str]:
    try:
        readable = ask("c++filt", "--no-params", *names) if names else ""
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
