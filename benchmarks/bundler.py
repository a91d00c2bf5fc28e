"""Time `cholkit build` against its limits, in seconds of CPU: `python benchmarks/bundler.py`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OWN_BUILD_S = 10
REFUSAL_S = 2
SIZES_KB = (240, 480, 960)
STOP_S = 6  # For work that would never end.
GROWTH = 1.5  # How much more a byte may cost at the largest size than at the smallest.

PROJECT = {
    "submission.toml": 'version = 1\nleaderboard = "x"\ngpu = "H100"\n'
    'python.entry = "main.py"\ncuda.source = "main.cu"\n',
    "main.py": "custom_kernel = abs\n",
    "main.cu": "int main;\n",
}
# By suffix: a small function, and the line that brings in another file.
LANGUAGES = {
    "py": (
        "def f{0:05}(x, y):\n    z = x * 3 + y\n    return max(z, [x, y])\n\n\n",
        "from p{} import f00000\n",
    ),
    "cu": ("__device__ int f{0:05}(int x) {{ return x + 3; }}\n", '#include "p{}.cu"\n'),
}


def time_build(project: Path, output: Path, status: int) -> float:
    command = [sys.executable, "-m", "cholkit", "build", str(project), "-o", str(output)]
    before = os.times()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != status or (status and "the limit" not in done.stderr):
        sys.exit(f"unexpected result: {done.stdout}{done.stderr}")
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def time_generated(suffix: str, kilobytes: int, files: int, function: str = "") -> float:
    function, line = function or LANGUAGES[suffix][0], LANGUAGES[suffix][1]
    count = 1000 * kilobytes // files // len(function.format(0))
    sources = dict(PROJECT)
    for file in range(files):
        sources[f"main.{suffix}"] += line.format(file)
        sources[f"p{file}.{suffix}"] = "".join(map(function.format, range(count)))
    return time_files(sources, status=int(kilobytes > 1000))


def time_modules(count: int) -> float:
    """Modules that are used as values, and whose names all clash."""
    modules = {f"m{n}.py": f"N = {n}\n\n\ndef run():\n    return N\n" for n in range(count)}
    main = "".join(f"import m{n}\nALL.append(m{n})\n" for n in range(count))
    return time_files(modules | {"main.py": f"ALL = []\n{main}custom_kernel = ALL\n"})


def time_files(files: dict[str, str], status: int = 0) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (PROJECT | files).items():
            Path(folder, name).write_text(text)
        return time_build(Path(folder), Path(folder, "submission.py"), status)


def report(what: str, seconds: float, limit: float) -> bool:
    print(f"{what:32} {seconds:6.1f} s  (limit {limit:.1f})", flush=True)
    return seconds <= limit


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        met = [report("this project", time_build(ROOT, Path(folder, "out.py"), 0), OWN_BUILD_S)]
    for suffix in LANGUAGES:
        for files in (1, 10, 1000):
            seconds = time_generated(suffix, 4000, files)
            met.append(report(f"refuse 4 MB in {files} .{suffix}", seconds, REFUSAL_S))
        times = {size: time_generated(suffix, size, 1) for size in SIZES_KB}
        for size, seconds in times.items():
            limit = GROWTH * times[SIZES_KB[0]] * size / SIZES_KB[0]
            met.append(report(f"build {size} kB of .{suffix}", seconds, limit))
    seconds = time_generated("cu", 4000, 5, "1,\n")
    met.append(report("refuse 4 MB of 3-byte lines", seconds, REFUSAL_S))
    few = time_modules(300)
    met.append(report("build 300 modules", few, OWN_BUILD_S))
    met.append(report("build 1,200 modules", time_modules(1200), GROWTH * 4 * few))
    hex_string = {"main.py": f"custom_kernel = '{'0123456789abcdef' * 6250}'\n"}
    met.append(report("build a hex string of 100 kB", time_files(hex_string), STOP_S))
    loops = "{% set n = [0] * 9999 %}" + "{% for a in n %}" * 3 + "{% endfor %}" * 3
    seconds = time_files({"main.py": "import loops\n", "loops.py.j2": loops}, status=1)
    met.append(report("refuse three nested loops", seconds, STOP_S))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
