"""Reads the output of `ncu --csv --page raw`: a header, a row of units, and a row a launch."""

import csv
import math
from dataclasses import dataclass

NAME_COLUMN = "Kernel Name"
# To nanoseconds and bytes. Older versions spell the seconds out.
SCALES = {
    **dict.fromkeys(("us", "usecond", "Kbyte"), 1e3),
    **dict.fromkeys(("ms", "msecond", "Mbyte"), 1e6),
    **dict.fromkeys(("s", "second", "Gbyte"), 1e9),
    "Tbyte": 1e12,
}


@dataclass(frozen=True)
class Launch:
    name: str
    metrics: dict[str, float]  # Without those that have no value.


def parse_launches(text: str) -> list[Launch]:
    """The launches in order. Messages between the rows, and a row cut short, are passed over."""
    header: list[str] = []
    units: dict[str, str] = {}
    launches = []
    # A line at a time, so that a stray quote in a message cannot swallow the rows after it.
    for cells in (next(csv.reader([line])) for line in text.splitlines()):
        if cells[:1] == ["ID"] and NAME_COLUMN in cells:
            header, units = cells, {}
        elif header and len(cells) == len(header):
            row = dict(zip(header, cells, strict=True))
            if not row["ID"]:
                units = row
            elif row["ID"].replace(",", "").isdigit():
                launches.append(Launch(row[NAME_COLUMN], _metrics(row, units)))
    return launches


def _metrics(row: dict[str, str], units: dict[str, str]) -> dict[str, float]:
    metrics = {}
    for column, cell in row.items():
        try:
            value = float(cell.replace(",", ""))
        except ValueError:  # Such as n/a.
            continue
        if "__" in column and math.isfinite(value):
            metrics[column] = value * SCALES.get(units.get(column, ""), 1)
    return metrics
