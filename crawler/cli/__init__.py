"""The `crawler` command. Each public module here defines one `command`, and imports what it needs late."""

import errno
import importlib
import io
import pkgutil
import sys
from concurrent.futures import BrokenExecutor
from typing import Any

import click

from crawler.errors import InputError

_NEEDS_MEMORY = "Give it more memory, or fewer streams, rows or --jobs."


class _Commands(click.Group):
    """The command group. It imports a command's module on demand, and turns expected errors into messages."""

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
            message, code = str(error), error.exit_code
        except BrokenExecutor:
            message, code = f"A worker process was killed, most likely for want of memory. {_NEEDS_MEMORY}", 1
        except (MemoryError, OSError) as error:
            if isinstance(error, OSError) and error.errno != errno.ENOMEM:
                raise
            message, code = f"Out of memory. {_NEEDS_MEMORY}", 1
        # Printed here, once the traceback has let go of the memory.
        click.echo(f"Error: {message}", err=True)
        raise click.exceptions.Exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="forecast-crawler")
def main() -> None:
    """Forecast live streams on a microprediction exchange."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A series' name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
