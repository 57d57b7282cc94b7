"""Options that several commands share."""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crawler.files import FileFormat
from crawler.files.model import TIME_UNITS
from crawler.service.state_dir import state_folder

if TYPE_CHECKING:
    from crawler.exchange.settings import ExchangeSettings

PATH = click.Path(path_type=Path)


class Finite(click.types.FloatParamType):
    """An option type for finite numbers."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class FiniteRange(click.FloatRange, Finite):
    """An option type for finite numbers in a range."""


POSITIVE = FiniteRange(0, min_open=True)

config_option = click.option("--config", "config_path", type=PATH, help="A YAML configuration.")
state_option = click.option(
    "--state-dir", type=PATH, help="Where the state is kept.  [default: ~/.local/state/forecast-crawler]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
delays_option = click.option(
    "--delays",
    metavar="LIST",
    callback=lambda context, option, given: None if given is None else given.replace(",", " ").split(),
    help="The game's delays in seconds.  [default: 70,310,910,3555]",
)


def numbers_of(context: click.Context, option: click.Parameter, given: str | None) -> tuple[float, ...] | None:
    """An option's callback for numbers with commas between them, or 'none'."""
    if given is None or given.lower() == "none":
        return None if given is None else ()
    return tuple(click.FLOAT(each, option, context) for each in given.split(","))


_FILE_OPTIONS = [
    click.option("--time-column", help="The column of times, by name or position."),
    click.option("--value-column", help="The column of values, or several with commas between."),
    click.option("--series-column", help="The column that tells series apart, or 'none'."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", help="The text encoding."),
    click.option("--time-unit", type=click.Choice(TIME_UNITS), help="Of numeric times."),
    click.option("--every", type=FiniteRange(1e-6, 1e9), help="Seconds between rows, for a file without times."),
    click.option("--sheet", help="A workbook's sheet.  [default: the longest]"),
    click.option(
        "--missing",
        metavar="LIST|none",
        callback=numbers_of,
        help="The numbers that stand for no value.  [default: any like -999 that is far outside its series]",
    ),
]


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that settle an ambiguous data file; the command receives them as `file_format`."""

    @functools.wraps(command)
    def with_format(**options: Any) -> None:
        chosen = {field.name: options.pop(field.name) for field in dataclasses.fields(FileFormat)}
        command(file_format=FileFormat(**chosen), **options)

    decorated: Callable[..., None] = with_format
    for option in reversed(_FILE_OPTIONS):
        decorated = option(decorated)
    return decorated


def chosen_folder(state_dir: Path | None, config_path: Path | None) -> Path:
    """The state folder. The configuration is only loaded if it is needed."""
    if state_dir is not None or config_path is None:
        return state_folder(state_dir)
    from crawler.config import load_config

    return state_folder(load_config(config_path).state_dir)


def with_exchange(settings: "ExchangeSettings", **flags: Any) -> "ExchangeSettings":
    """The settings, overridden by those flags that were given."""
    from pydantic import ValidationError

    given = {name: value for name, value in flags.items() if value is not None}
    try:
        checked = settings.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise click.UsageError(f"--{problem['loc'][0]}: {problem['msg']}.") from None
    return settings.model_copy(update={name: getattr(checked, name) for name in given})
