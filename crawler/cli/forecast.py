import math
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
    from crawler.forecasting.targets import Targets

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
SHOWN = (0.05, 0.25, 0.5, 0.75, 0.95)


@click.command()
@click.argument("file", type=PATH)
@config_option
@click.option("--steps", type=int, metavar="N", help="Forecast each of the next N points.")
@click.option("--horizons", metavar="LIST", help="Forecast the value so long after the last point, such as 1h,7d,3mo.")
@delays_option
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin.  [default: the file's own offsets, or UTC]")
@click.option("--holidays", metavar="COUNTRY", help="Whose public holidays apply, such as US or DE-BY.")
@click.option("--bounds", metavar="LOW,HIGH", help="The limits of the values. An empty end is open.")
@json_option
@file_options
def command(
    file: Path,
    config_path: Path | None,
    steps: int | None,
    horizons: str | None,
    delays: list[str] | None,
    timezone: str | None,
    holidays: str | None,
    bounds: str | None,
    as_json: bool,
    file_format: FileFormat,
) -> None:
    """Forecast what follows the last row of a file."""
    from crawler.config import load_config
    from crawler.forecasting.once import forecast_once
    from crawler.forecasting.targets import Targets
    from crawler.forecasting.warm_up import warm_up
    from crawler.runtime.log_aggregator import LogAggregator

    config = load_config(config_path)
    terms = with_exchange(config.exchange, delays=delays).terms()
    durations = None if horizons is None else [each for each in horizons.split(",") if each.strip()]
    targets = Targets.parse(terms.delays if delays or (steps, horizons) == (None, None) else None, durations, steps)
    data = config.overridden(timezone, holidays, bounds)
    recordings = read_recordings([file], file_format)
    warm_up(terms, say_compiling)
    events = LogAggregator()
    forecasts = forecast_once(recordings, config.strategies, targets, config.seed, events, data)
    for event, reason in events.unreported_faults():
        click.echo(f"Warning: {event}: {reason}", err=True)
    results = [_result(*pair, targets, terms.scenarios) for pair in zip(recordings, forecasts, strict=True) if pair[1]]
    if not results:
        raise InputError(f"No forecast could be made from {file}.")
    if not as_json:
        _show(results, targets)
    elif len(recordings) == 1:
        print_json(results[0])
    else:
        rows = [{"series": result["series"], **each} for result in results for each in result.pop("horizons")]
        print_json({"series": results, "horizons": rows})


def _result(
    recording: Recording, forecasts: list["GroupForecast"], targets: "Targets", scenarios: int
) -> dict[str, Any]:
    from crawler.forecasting.data_settings import in_utc

    labels = dict(enumerate(map(str, targets.horizons), len(targets.delays)))
    horizons = [
        {
            "time": each.forecast.time.isoformat(),
            "step": each.forecast.step,
            "delay": each.forecast.delay,
            **({"horizon": labels[index]} if index in labels else {}),
            "quantiles": dict(zip(map(str, LEVELS), each.forecast.quantiles(LEVELS).tolist(), strict=True)),
            "scenarios": each.forecast.scenarios(scenarios).tolist(),
            **({"uncertainty": each.uncertainty, "sits_out": each.sits_out} if each.uncertainty else {}),
        }
        for index, each in enumerate(forecasts)
    ]
    return {
        "series": recording.name,
        "points": len(recording.values),
        "skipped": recording.skipped,
        "last_time": float(in_utc(recording.times, recording.offsets, forecasts[0].forecast.region)[-1]),
        "last_value": float(recording.values[-1]),
        "horizons": horizons,
    }


def _show(results: list[dict[str, Any]], targets: "Targets") -> None:
    scores = list(dict.fromkeys(name for result in results for name in result["horizons"][0].get("uncertainty", ())))
    ahead = {"step": "step"} | ({"horizon": "horizon"} if targets.horizons else {})
    ahead |= {"delay": "delay (s)"} if targets.delays else {}
    rows = []
    for result in results:
        are_dates = all("T00:00:00" in each["time"] and "." not in each["time"] for each in result["horizons"])
        for horizon in result["horizons"]:
            last, *quantiles = _distinct([result["last_value"], *(horizon["quantiles"][str(level)] for level in SHOWN)])
            time = horizon["time"][:10] if are_dates else horizon["time"].replace("T", " ")
            uncertainty = [horizon.get("uncertainty", {}).get(name) for name in scores]
            rows.append(
                (result["series"], result["points"], last, time, *map(horizon.get, ahead), *quantiles, *uncertainty)
            )
    print_table(
        "The first value to arrive after each delay"
        if len(targets) == len(targets.delays)
        else "The value at each time",
        ["series", "points", "last", "time", *ahead.values(), *(f"{level:.0%}" for level in SHOWN), *scores],
        rows,
    )
    if skipped := sum(result["skipped"] for result in results):
        click.echo(f"Rows left out as missing or repeated: {skipped}.")


def _distinct(numbers: list[float]) -> list[str]:
    """The last value and the quantiles, with six digits or as many as show the quantiles' spread to three."""
    spread, size = numbers[-1] - numbers[1], max(map(abs, numbers[1:]))
    digits = min(max(math.ceil(math.log10(size / spread)) + 3, 6), 17) if spread else 15
    return [f"{number:.{digits}g}" for number in numbers]
