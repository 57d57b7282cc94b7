"""The public Python calls."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

import crawler
from benchmarks.scaling.common import REPEATS, Timings, dated_table, monthly_panel, seconds, series, write_stream


def calls(rows: int) -> Timings:
    """On one series, by its rows."""
    whole, table = series(rows + REPEATS), dated_table(rows)
    dated = table.set_index("time")["value"]
    for label, given in {
        "values alone": [whole.values],
        "epochs": [whole.values, whole.times],
        "a pandas Series": [dated],
        "datetimes": [dated.tolist(), list(dated.index.to_pydatetime())],
        "ISO text": [dated.tolist(), dated.index.astype(str).tolist()],
    }.items():
        yield f"forecast: {label}", seconds(partial(crawler.forecast, *given))
    yield "forecast: zone, holidays", seconds(lambda: crawler.forecast(dated, timezone="Asia/Tokyo", holidays="JP"))
    yield "forecast: 720 steps", seconds(lambda: crawler.forecast(dated, steps=720))
    yield "forecast_frame", seconds(lambda: crawler.forecast_frame(table))
    for label, settings in {"": {}, ", zone, holidays": {"timezone": "Europe/Berlin", "holidays": "DE"}}.items():
        forecaster, later = crawler.Forecaster(**settings), iter(range(rows, rows + REPEATS))
        forecaster.update(whole.values[:rows], whole.times[:rows])

        def point(forecaster=forecaster, later=later) -> None:
            forecaster.update(whole.values[row := next(later)], whole.times[row])
            forecaster.forecast()

        yield f"a point{label}", seconds(point, REPEATS)
    first = forecaster.forecast()[0]
    yield "quantiles, scenarios, time", seconds(lambda: (first.quantiles([0.1, 0.9]), first.scenarios(), first.time))
    yield "until", seconds(lambda: forecaster.until(1e6))
    yield "pickle and unpickle", seconds(lambda: pickle.loads(pickle.dumps(forecaster)))
    with tempfile.TemporaryDirectory() as folder:
        yield "save", seconds(lambda: forecaster.save(Path(folder) / "saved"))
        yield "load", seconds(lambda: crawler.Forecaster.load(Path(folder) / "saved"))
        path = write_stream(Path(folder) / "rows.csv", max(rows // 100, 100), seed=3)
        yield "backtest, of a 100th", seconds(lambda: crawler.backtest(path))


def tables(count: int) -> Timings:
    """`forecast_frame` in one process, by the number of series."""
    long: pd.DataFrame = monthly_panel(count)
    wide = long.pivot(index="ds", columns="unique_id", values="y")
    yield "long", seconds(lambda: crawler.forecast_frame(long, jobs=1))
    yield "wide", seconds(lambda: crawler.forecast_frame(wide, jobs=1))
