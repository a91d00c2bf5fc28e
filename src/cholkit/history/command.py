"""`cholkit history`. It needs no torch and no GPU."""

import click

from cholkit.history.store import find_home


@click.command()
@click.argument("number", required=False, type=click.IntRange(min=1))
def history(number: int | None) -> None:
    """List the builds that were graded or uploaded here, and mark the best.

    With NUMBER, show each case of that record. `cholkit compare` takes these numbers too.
    """
    # Late, so that `cholkit --help` needs no pydantic.
    from cholkit.history.display import print_list, print_record
    from cholkit.history.records import load_record, load_records

    home = find_home()
    if number:
        print_record(load_record(home, number))
    elif records := load_records(home, lambda cause: click.echo(f"warning: {cause}", err=True)):
        print_list(records)
    else:
        click.echo(f"{home} has no records; `cholkit eval` and `cholkit submit` make them")
