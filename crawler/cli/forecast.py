import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawler.cli._options import PATH, Finite, config_option, file_options, json_option, numbers_of, with_exchange
from crawler.cli._output import print_json, say_compiling, say_note, write_file
from crawler.errors import InputError
from crawler.files import FileFormat, Recording, read_recordings

if TYPE_CHECKING:
    from crawler.forecasting.crossing import Side
    from crawler.forecasting.once import Request, SeriesForecast

PICTURES = (".png", ".svg", ".pdf")
PLOTTED_HORIZONS = 200


@click.command()
@click.argument("file", type=PATH)
@config_option
@click.option("--steps", type=int, metavar="N", help="Forecast each of the next N points.  [default: 12]")
@click.option("--horizons", metavar="LIST", help="Forecast the value so long after the last point, such as 1h,7d,3mo.")
@click.option("--delays", metavar="LIST", help="Forecast the game's delays, in seconds, such as 70,310,910,3555.")
@click.option("--until", type=Finite(), metavar="LIMIT", help="Say when the series will reach this value.")
@click.option("--side", type=click.Choice(["above", "below"]), help="Of the limit.  [default: where it is not now]")
@click.option("--levels", metavar="LIST", callback=numbers_of, help="Of quantiles.  [default: 0.05,0.25,0.5,0.75,0.95]")
@click.option("--out", type=PATH, help="Write the table to this CSV file; - is standard output.")
@click.option("--plot", type=PATH, help="Draw the past and the forecast in this .png, .svg or .pdf file.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin.  [default: the file's own offsets, or UTC]")
@click.option("--holidays", metavar="COUNTRY", help="Whose public holidays apply, such as US or DE-BY.")
@click.option("--bounds", metavar="LOW,HIGH", help="The limits of the values. An empty end is open.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use for many series.  [default: one for each core]")
@json_option
@file_options
def command(
    file: Path,
    config_path: Path | None,
    steps: int | None,
    horizons: str | None,
    delays: str | None,
    until: float | None,
    side: "Side | None",
    levels: tuple[float, ...] | None,
    out: Path | None,
    plot: Path | None,
    timezone: str | None,
    holidays: str | None,
    bounds: str | None,
    jobs: int | None,
    as_json: bool,
    file_format: FileFormat,
) -> None:
    """Forecast what follows the last row of a file."""
    _check_outputs(file, out, plot, as_json)
    if side and until is None:
        raise click.UsageError("--side needs --until.")
    from crawler.cli._forecast_tables import ForecastTables
    from crawler.config import load_config
    from crawler.forecasting.once import DEFAULT_STEPS, Request
    from crawler.forecasting.quantile_columns import checked_levels
    from crawler.forecasting.targets import Targets

    config, shown = load_config(config_path), checked_levels(levels)
    terms = with_exchange(config.exchange, delays=delays and delays.replace(",", " ").split()).terms()
    durations = None if horizons is None else [each for each in horizons.split(",") if each.strip()]
    asked = Targets.parse(terms.delays if delays else None, durations, steps)
    data = config.overridden(timezone, holidays, bounds)
    request = Request(config.strategies, asked or Targets(steps=DEFAULT_STEPS), config.seed, data, until, side)
    results = _forecast(read_recordings([file], file_format, say_note), request, jobs)
    if not results:
        raise InputError(f"No forecast could be made from {file}.")
    tables = ForecastTables(results, asked or Targets(steps=DEFAULT_STEPS), shown, until, file_format.every)
    only_limit = until is not None and not asked
    # The files come first, since printing ends the command if its reader has gone.
    if plot:
        from crawler.analysis.forecast_plot import MAX_PANELS, draw_forecasts

        if len(results) > MAX_PANELS:
            say_note(f"the picture shows the first {MAX_PANELS} of {len(results):,} series.")
        drawn = [_up_to_crossing(*each, request) if only_limit else each for each in results[:MAX_PANELS]]
        write_file(plot, draw_forecasts(drawn, shown, until, plot.suffix.lower()[1:]))
    if out:
        text = tables.limit_csv() if only_limit else tables.csv()
        click.echo(text, nl=False) if str(out) == "-" else write_file(out, text)
    if as_json:
        print_json(tables.document(levels or (), terms.scenarios))
    elif str(out) != "-":
        if not (out or only_limit):
            tables.show()
        if until is not None:
            tables.show_limit()


def _check_outputs(file: Path, out: Path | None, plot: Path | None, as_json: bool) -> None:
    if plot and plot.suffix.lower() not in PICTURES:
        raise click.UsageError(f"--plot must end in {', '.join(PICTURES)}, and {plot} does not.")
    if out and str(out) != "-" and out.suffix.lower() != ".csv":
        raise click.UsageError(f"--out must end in .csv, or be -, and {out} does not.")
    if out and out.exists() and file.exists() and out.samefile(file):
        raise click.UsageError(f"--out would overwrite {file}, which is the data.")
    if str(out) == "-" and as_json:
        raise click.UsageError("--out - and --json both print. Choose one.")


def _forecast(
    recordings: list[Recording], request: "Request", jobs: int | None
) -> list[tuple[Recording, "SeriesForecast"]]:
    """The recordings that could be forecast, with their forecasts. Faults are printed."""
    from crawler.forecasting.once import forecast_recordings
    from crawler.forecasting.warm_up import reporting_compilation
    from crawler.runtime.log_aggregator import LogAggregator
    from crawler.runtime.text import printable

    events = LogAggregator()
    with reporting_compilation(say_compiling):
        results = forecast_recordings(recordings, request, events, jobs)
    for event, reason in events.unreported_faults():
        click.echo(f"Warning: {event}: {printable(reason)}", err=True)
    return [(recording, result) for recording, result in zip(recordings, results, strict=True) if result.forecasts]


def _up_to_crossing(
    recording: Recording, result: "SeriesForecast", request: "Request"
) -> tuple[Recording, "SeriesForecast"]:
    """The series with forecasts that reach a little past its crossing."""
    from dataclasses import replace

    from crawler.forecasting.targets import Targets

    assert result.crossing
    first, crossing = result.forecasts[0].forecast, result.crossing
    end = max((time for time in crossing[:3] if math.isfinite(time)), default=crossing.searched_until)
    reach = min(1.2 * (end - first.timestamp + first.delay), crossing.searched_until - first.timestamp)
    if reach < PLOTTED_HORIZONS * first.delay:
        targets = Targets(steps=max(math.ceil(reach / first.delay), len(result.forecasts)))
    else:
        targets = Targets.parse(horizons=[reach * (at + 1) / PLOTTED_HORIZONS for at in range(PLOTTED_HORIZONS)])
    return next(iter(_forecast([recording], replace(request, targets=targets), 1)), (recording, result))
