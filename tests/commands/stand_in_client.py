"""A stand-in for popcorn-cli, and output in the forms that the real one prints."""

import json

KERNEL = "def custom_kernel(data):\n    return data + 1\n"
SOURCE = f"#!POPCORN leaderboard sum\n#!POPCORN gpu L4\n{KERNEL}"
COMMAND = "submit submission.py --leaderboard sum --gpu L4 --mode test --no-tui"
ACCEPTED = "Submission 77 accepted. Waiting for results...\n"
TITLE = "\x1b]0;title\x07"  # An escape sequence, which would rename the window.

STAND_IN = """
import json, signal, sys
with open({log!r}, "a") as log:
    print(json.dumps([" ".join(sys.argv[1:]), open(sys.argv[2]).read()]), file=log)
print({stderr!r}, end="", file=sys.stderr, flush=True)
print({stdout!r}, end="")
{ending}
"""


def entry(mode, secret=False, passed=True, score=None):
    return {"mode": mode, "secret": secret, "runner": "L4", "score": score, "passed": passed}


def printed(runs, done=True, **more):
    fields = {"done": done, "leaderboard": "sum", "runs": runs, "submission_id": 77, **more}
    return f"\n{json.dumps(fields, indent=2)}\n"


PASSED = printed([entry("test")])
PUBLIC = [entry("test"), entry("benchmark"), entry("leaderboard", score=0.00012345)]
SECRET = [entry("test", True), entry("benchmark", True), entry("leaderboard", True, score=0.002)]

TESTS = "✅ size: 4; seed: 5\n> close\n\n✅ size: 16; seed: 5"
WRONG_TEST = "✅ size: 4; seed: 5\n\n❌ size: 16; seed: 5\n> mismatch\n\n{at 3}"
TIMES = (
    "size: 4; seed: 5\n ⏱ 4.00 ± 0.010 µs\n ⚡ 3.90 µs 🐌 4.20 µs\n\nsize: 16; seed: 5\n ⏱ 16.0 µs"
)


def modal_report(*sections):
    title = "Local Modal result for sum on L4 (not submitted to gpumode.com)"
    return "\n" + "\n\n".join([title, *sections, "Sources: reference-kernels a · kernelbot b\n"])


def error_line(result):
    assert result.exit_code == 1
    line = result.stderr.splitlines()[-1]
    assert line.startswith("Error: ")
    return line
