"""`cholkit history`. It needs no torch and no GPU."""

import click

from cholkit.history.display import print_list, print_record, to_document
from cholkit.history.records import best_numbers, load_record, load_records
from cholkit.history.store import find_home
from cholkit.scripting import JsonCommand, JsonResult
from cholkit.terminal import say, warn


@click.command(cls=JsonCommand)
@click.argument("number", required=False, type=click.IntRange(min=1))
def history(number: int | None, result: JsonResult) -> None:
    """List the builds that were graded or uploaded here, and mark the best.

    With NUMBER, show each case of that record. `cholkit compare` takes these numbers too.
    """
    home = find_home()
    faults: list[str] = []
    records = load_records(home, faults.append)
    best = best_numbers(records)
    if number:
        record = load_record(home, number)
        result.update(to_document(record, best), run=record.run.model_dump())
        print_record(record)
        return
    result.update(records=[to_document(record, best) for record in records], unreadable=faults)
    for fault in faults:
        warn(fault)
    if records:
        print_list(records, best)
    else:
        say(f"{home} has no records; `cholkit eval` and `cholkit submit` make them")
