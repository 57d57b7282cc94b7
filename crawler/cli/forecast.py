from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crawler.cli._options import PATH, config_option, delays_option, file_options, json_option, with_exchange
from crawler.cli._output import print_json, say_compiling
from crawler.cli._tables import print_table
from crawler.errors import InputError
from crawler.files import FileFormat, Recording, read_recordings

if TYPE_CHECKING:
    from crawler.forecasting.group import GroupForecast

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
SHOWN = (0.05, 0.25, 0.5, 0.75, 0.95)


@click.command()
@click.argument("file", type=PATH)
@config_option
@delays_option
@json_option
@file_options
def command(
    file: Path, config_path: Path | None, delays: list[str] | None, as_json: bool, file_format: FileFormat
) -> None:
    """Forecast what follows the last row of a file."""
    from crawler.config import load_config
    from crawler.forecasting.once import forecast_once
    from crawler.forecasting.warm_up import warm_up
    from crawler.runtime.log_aggregator import LogAggregator

    config = load_config(config_path)
    terms = with_exchange(config.exchange, delays=delays).terms()
    recordings = read_recordings([file], file_format)
    warm_up(terms, say_compiling)
    events = LogAggregator()
    forecasts = forecast_once(recordings, config.strategies, terms.delays, config.seed, events)
    for event, reason in events.unreported_faults():
        click.echo(f"Warning: {event}: {reason}", err=True)
    results = [_result(*pair, terms.scenarios) for pair in zip(recordings, forecasts, strict=True) if pair[1]]
    if not results:
        raise InputError(f"No forecast could be made from {file}.")
    if not as_json:
        _show(results)
    elif len(recordings) == 1:
        print_json(results[0])
    else:
        horizons = [{"series": result["series"], **each} for result in results for each in result.pop("horizons")]
        print_json({"series": results, "horizons": horizons})


def _result(recording: Recording, forecasts: list["GroupForecast"], scenarios: int) -> dict[str, Any]:
    horizons = [
        {
            "delay": each.forecast.delay,
            "quantiles": dict(zip(map(str, LEVELS), each.forecast.quantiles(LEVELS).tolist(), strict=True)),
            "scenarios": each.forecast.scenarios(scenarios).tolist(),
            **({"uncertainty": each.uncertainty, "sits_out": each.sits_out} if each.uncertainty else {}),
        }
        for each in forecasts
    ]
    return {
        "series": recording.name,
        "points": len(recording.values),
        "skipped": recording.skipped,
        "last_time": float(recording.times[-1]),
        "last_value": float(recording.values[-1]),
        "horizons": horizons,
    }


def _show(results: list[dict[str, Any]]) -> None:
    scores = list(dict.fromkeys(name for result in results for name in result["horizons"][0].get("uncertainty", ())))
    print_table(
        "The first value to arrive after each delay",
        ["series", "points", "last", "delay (s)", *(f"{level:.0%}" for level in SHOWN), *scores],
        [
            (
                *(result[key] for key in ("series", "points", "last_value")),
                horizon["delay"],
                *(horizon["quantiles"][str(level)] for level in SHOWN),
                *(horizon.get("uncertainty", {}).get(name) for name in scores),
            )
            for result in results
            for horizon in result["horizons"]
        ],
    )
    if skipped := sum(result["skipped"] for result in results):
        click.echo(f"Rows left out as missing or repeated: {skipped}.")
