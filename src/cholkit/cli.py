"""The `cholkit` command."""

import pkgutil
from typing import Any

import click

from cholkit import __version__
from cholkit.errors import CholkitError, explaining_paths
from cholkit.terminal import escape_controls

# Loaded on use, so that each command imports only what it needs.
_COMMANDS = {
    "build": "cholkit.build_command:build",
    "compare": "cholkit.compare:compare",
    "doctor": "cholkit.doctor.command:doctor",
    "eval": "cholkit.evaluate:evaluate",
    "history": "cholkit.history.command:history",
    "init": "cholkit.init.command:init",
    "lint": "cholkit.build_command:lint",
    "precompile": "cholkit.precompile:precompile",
    "selftest": "cholkit.selftest.command:selftest",
    "submit": "cholkit.upload.command:submit",
    "tune": "cholkit.tune.command:tune",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(_COMMANDS[cmd_name]) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with explaining_paths():
                return super().invoke(ctx)
        except CholkitError as error:
            raise click.ClickException(escape_controls(str(error))) from None
        except click.ClickException as error:
            error.message = escape_controls(error.message)  # type: ignore[misc]
            raise
        except ModuleNotFoundError as error:  # Such as torch, which is only an extra.
            raise click.ClickException(
                f"this command needs the package {error.name}, which is not installed"
            ) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cholkit")
def main() -> None:
    """Bundle modular GPU kernels into one leaderboard file, and grade it."""
