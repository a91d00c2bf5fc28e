"""Plays `ncu`: notes its arguments, and reports n / 8 launches for each case without running it."""

import csv
import json
import os
import re
import sys
from pathlib import Path

arguments = sys.argv[1:]
options = dict(zip(arguments[1::2], arguments[2::2], strict=False))
with open(os.environ["NCU_CALLS"], "a") as calls:
    print(json.dumps(arguments), file=calls)
assert arguments[-2] == "ncu" and Path(arguments[-3].replace("cholkit.", "cholkit/")).exists()

names = []
for n in map(int, re.findall(r"\bn: (\d+)", Path(arguments[-1]).read_text())):
    names += ["unnamed>::spin_kernel(long)", *[f"void tile<(int){n}>(float *, int)"] * (n // 8)]
metrics = sorted(options["--metrics"].split(","))
values = {"gpu__time": "2,500", "dram__bytes": "1,000,000", "lts__": "61.50", "sm__pipe": "n/a"}
cells = [next((v for k, v in values.items() if m.startswith(k)), "32") for m in metrics]

with open(options["--log-file"], "w") as log:
    print("==PROF== Connected to process 7 (/usr/bin/python3)", file=log)
    if message := os.environ.get("NCU_MESSAGE"):
        print(message, file=log)
        sys.exit(message.startswith("==ERROR=="))
    table = csv.writer(log, quoting=csv.QUOTE_ALL)
    table.writerows([["ID", "Kernel Name", *metrics], [""] * (2 + len(metrics))])
    for index, name in enumerate(names[: int(options["--launch-count"])]):
        table.writerow([index, name, *cells])
