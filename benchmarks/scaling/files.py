"""Reading each form of file, beside pandas, which is told the form."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.scaling.common import Timings, dated_table, monthly_panel, seconds
from crawler.files import read_recordings

MAX_WORKBOOK_ROWS = 100_000
Form = tuple[str, str, Callable[[Path], object], Callable[[Path], object]]
"""A label, a file's ending, its writer and pandas' reader."""


def forms(rows: int) -> Iterator[Form]:
    def delimited(label: str, table: pd.DataFrame, ending: str = "csv", **options: object) -> Form:
        dates = table.select_dtypes(["datetime", "datetimetz"]).columns.tolist()
        reader = partial(pd.read_csv, parse_dates=dates, **options)
        return label, ending, partial(table.to_csv, index=False, **options), reader

    table = dated_table(rows).round({"value": 4})
    epochs = table.assign(time=1_700_000_000 + 60 * np.arange(rows))
    yield delimited("epochs", epochs)
    yield delimited("ISO dates", table)
    yield delimited("ISO dates, gzip", table, "csv.gz")
    yield delimited("ISO dates, offsets", table.assign(time=table["time"].dt.tz_localize("Etc/GMT-1")))
    yield delimited("1/31/2021 01:00 PM", table, date_format="%m/%d/%Y %I:%M %p")
    yield delimited("31.01.2021 13:00;1,5", table, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    gaps = epochs.assign(value=table["value"].mask(np.arange(rows) % 50 == 49))
    yield "some NA", "csv", partial(gaps.to_csv, index=False, na_rep="NA"), pd.read_csv
    yield delimited("long panel", monthly_panel(rows // 100).round({"y": 4}))
    wide = pd.DataFrame(table["value"].to_numpy().reshape(-1, 100)).add_prefix("s")
    yield delimited("wide panel", pd.concat([table["time"][: len(wide)], wide], axis=1))
    yield "JSON", "json", partial(epochs.to_json, orient="values"), pd.read_json
    yield "Parquet", "parquet", table.to_parquet, pd.read_parquet
    sheet = table[:MAX_WORKBOOK_ROWS]
    yield "workbook", "xlsx", partial(sheet.to_excel, index=False), partial(pd.read_excel, engine="calamine")


def files(rows: int) -> Timings:
    """By the number of values, of which a workbook has at most MAX_WORKBOOK_ROWS."""
    with tempfile.TemporaryDirectory() as folder:
        for label, ending, write, read_with_pandas in forms(rows):
            write(path := Path(folder) / f"data.{ending}")
            yield label, seconds(partial(read_recordings, [path], on_note=lambda note: None))
            yield f"{label}: pandas", seconds(partial(read_with_pandas, path))
