"""`--json FILE`: a command's outcome for a program to read. docs/scripting.md has the format."""

import dataclasses
import json
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import click

from cholkit.errors import CholkitError, SourceError
from cholkit.files import check_writable, write_output

VERSION = 1
STDOUT = "-"
_OPTION = "json_file"

JsonResult = dict[str, Any]


class JsonCommand(click.Command):
    """Adds `--json`, and passes the callback a `result` to fill in as it learns things.

    A failure thus still reports what was known by then. Values may be dataclasses, paths or dates.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        option = click.Option(
            ["--json", _OPTION],
            type=click.Path(dir_okay=False, allow_dash=True),
            help="Also write the outcome to this file, pass or fail. `-` is stdout.",
        )
        self.params.append(option)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = list(args)  # The parser consumes its list.
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            values = self.make_parser(lenient).parse_args(words)[0]
            if isinstance(target := values.pop(_OPTION, None), str):
                _check(target, values)
                self._write(target, {}, error)
            raise

    def invoke(self, ctx: click.Context) -> None:
        target = ctx.params.pop(_OPTION)
        result = ctx.params["result"] = {}
        if target is None:
            super().invoke(ctx)
            return
        _check(target, ctx.params)
        failure = None
        try:
            with redirect_stdout(sys.stderr) if target == STDOUT else nullcontext():
                super().invoke(ctx)
        except BaseException as error:
            failure = error
            raise
        finally:
            _check(target, ctx.params)  # The command may have written that very file.
            self._write(target, result, failure)

    def _write(self, target: str, result: JsonResult, failure: BaseException | None) -> None:
        error = _describe(failure)
        document = {"version": VERSION, "command": self.name, "ok": not error, "error": error}
        loose = json.dumps(document | {"result": result}, default=_jsonable)
        # JSON has no NaN or Infinity.
        text = json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2)
        if target == STDOUT:
            click.echo(text)
        else:
            write_output(Path(target), f"{text}\n".encode())


def _check(target: str, arguments: dict[str, Any]) -> None:
    if target != STDOUT:
        lists = (each if isinstance(each, tuple | list) else [each] for each in arguments.values())
        named = (Path(word) for words in lists for word in words if isinstance(word, str | Path))
        check_writable("--json", Path(target), named, "a file that this command uses")


def _describe(failure: BaseException | None) -> dict[str, Any] | None:
    match failure:
        case None | SystemExit(code=0 | None) | click.exceptions.Exit(exit_code=0):
            return None
        case SourceError(location=location):
            return {"message": str(failure), "file": location.path, "line": location.line}
        case CholkitError():
            message = str(failure)
        case click.ClickException():
            message = failure.format_message()
        case SystemExit(code=status) | click.exceptions.Exit(exit_code=status):
            message = f"ended with status {status}"
        case KeyboardInterrupt() | click.Abort():
            message = "interrupted"
        case _:
            message = f"{type(failure).__name__}: {failure}"
    return {"message": message, "file": None, "line": None}


def _jsonable(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return str(value)
