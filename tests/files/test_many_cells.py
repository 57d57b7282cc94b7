"""Whole columns are read by shorter ways than single cells, and must come out the same."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from crawler.files import read_recordings
from crawler.files.spelling import read_date, read_dates

SPELLINGS = [
    "{0:%Y-%m-%d %H:%M:%S}",
    "{0:%Y-%m-%dT%H:%M:%S%z}",
    "{0:%Y-%m-%dT%H:%M:%S.000Z}",
    "{0:%m/%d/%Y %I:%M:%S %p}",
    "{0.month}/{0.day}/{0.year} {0.hour}:{0:%M:%S}",
    "{0:%d-%b-%Y %H:%M:%S}",
    "{0:%b %d, %Y %H:%M:%S}",
]


def moments(rng, count, zone=UTC):
    return [datetime.fromtimestamp(each, zone) for each in rng.integers(0, 2e9, count).tolist()]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_come_back_as_they_were_written(spelling):
    offset = -12600 if "%z" in spelling else 0
    written = moments(np.random.default_rng(0), 200, timezone(timedelta(seconds=offset)))
    seconds, offsets = read_dates(list(map(spelling.format, written)), "mdy")
    assert seconds.tolist() == [each.timestamp() for each in written]
    np.testing.assert_array_equal(offsets, offset if spelling[-2] in "zZ" else np.nan)


@pytest.mark.parametrize("first", SPELLINGS)
def test_a_column_of_mixed_and_damaged_dates_is_read_as_each_cell_is(first):
    rng = np.random.default_rng(1)
    cells = [rng.choice(SPELLINGS).format(each) for each in moments(rng, 300)]
    damaged = [cell[:at] + rng.choice([*"9 :T-.", ""]) + cell[at + 1 :] for cell in cells if (at := rng.integers(22))]
    cells = [first.format(datetime(2024, 1, 31)), *cells, *damaged, "", "2024-01-31", "2024-01-31 24:00", "NA 10:00"]
    np.testing.assert_array_equal(np.transpose(read_dates(cells, "mdy")), [read_date(each, "mdy") for each in cells])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_typed_dates_are_read_as_their_text_is(tmp_path, zone, unit):
    times = pd.date_range("2024-03-30 00:00:00.25", periods=60, freq="h", tz=zone, unit=unit)
    table = pd.DataFrame({"time": times.where(np.arange(60) != 7), "value": np.arange(60.0)})
    table.to_parquet(tmp_path / "a.parquet")
    table.to_csv(tmp_path / "b.csv", index=False)
    typed, text = read_recordings([tmp_path], on_note=lambda note: None)
    assert len(typed.times) == 59
    np.testing.assert_array_equal([typed.times, typed.offsets, typed.values], [text.times, text.offsets, text.values])
