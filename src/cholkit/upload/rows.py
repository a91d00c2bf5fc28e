"""The paragraphs in which the client prints each case's verdict or time."""

import re

from cholkit.formats.cases import Case, parse_case
from cholkit.formats.results import Row, Status

_NANOSECONDS = {"ns": 1.0, "µs": 1e3, "ms": 1e6}
_FIGURE = r"[0-9]+(?:\.[0-9]+)?"
_TIMED = re.compile(rf"(.+)\n ⏱ ({_FIGURE})(?: ± ({_FIGURE}))? ({'|'.join(_NANOSECONDS)})")
_JUDGED = re.compile(r"([✅❌?]) (.+?)(?: failed testing:| \(\w*\))?(?:\n(?:> )?((?s:.*)))?")


def read_rows(text: str) -> list[Row]:
    rows: list[Row] = []
    for paragraph in filter(None, text.strip().split("\n\n")):
        if timed := _TIMED.match(paragraph):
            spec, mean, error, unit = timed.groups()
            mean_ns = float(mean) * _NANOSECONDS[unit]
            err_ns = float(error) * _NANOSECONDS[unit] if error else None
            rows.append(Row(case=_case(spec), status=Status.PASS, mean_ns=mean_ns, err_ns=err_ns))
        elif judged := _JUDGED.fullmatch(paragraph):
            mark, spec, message = judged.groups()
            status = Status.PASS if mark == "✅" else Status.FAIL
            rows.append(Row(case=_case(spec), status=status, message=message))
        elif rows and rows[-1].message:  # A message may hold blank lines.
            rows[-1].message += f"\n\n{paragraph}"
        else:  # A benchmark that ended before it had a time.
            rows.append(Row(case=_case(paragraph)))
    return rows


def _case(spec: str) -> Case:
    """As task.yml gives it, so that it lines up with the same case of a local run."""
    try:
        return parse_case(spec)
    except ValueError:
        return {"spec": spec}
