"""The `crawler` command. Each public module here defines one `command`, and imports what it needs late."""

import importlib
import pkgutil
from typing import Any

import click

from crawler.errors import InputError


class _Commands(click.Group):
    """The command group. It imports a command's module on demand, and prints an InputError as a message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="forecast-crawler")
def main() -> None:
    """Forecast live streams on a microprediction exchange."""
