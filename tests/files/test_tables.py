"""Wide tables, dates in parts, fill values, and files that are not plain text."""

import bz2
import gzip
import io
import lzma
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from crawler.errors import InputError
from crawler.files import formats, read_recordings

CASES = Path(__file__).parents[1] / "cases" / "files"
DAYS = pd.DataFrame({"date": pd.date_range("2024-01-30", periods=3), "north": [1.234, -2, 1e-9], "south": [4, 5, 6]})
EXPECTED = {name: dict(zip(DAYS["date"].astype(str), DAYS[name], strict=True)) for name in ("north", "south")}


def contents(recordings):
    def text(time):
        return f"{datetime.fromtimestamp(time, UTC):%F %H:%M}".removesuffix(" 00:00")

    return {each.name: dict(zip(map(text, each.times), each.values, strict=True)) for each in recordings}


def saved(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


CSV = DAYS.to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("days.csv", CSV),
        ("days.csv.gz", gzip.compress(CSV)),
        ("days.CSV.BZ2", bz2.compress(CSV)),
        ("days.csv.xz", lzma.compress(CSV)),
        ("days.zip", saved(DAYS.to_csv, compression="zip")),
        ("days.parquet", saved(DAYS.to_parquet)),
        ("days.parquet", saved(DAYS.set_index("date").to_parquet)),
        ("days.xlsx", saved(DAYS.to_excel, startrow=2, startcol=1, index=False)),
        ("days.xlsx", saved(DAYS.set_index("date").T.to_excel)),
        ("days.csv", DAYS.set_index("date").T.to_csv().encode()),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_kind_of_file_gives_a_series_for_each_column(read, notes, name, content):
    recordings = read(content, name)
    assert (contents(recordings), {each.group for each in recordings}, notes) == (EXPECTED, {"days"}, [])


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.parquet", "a.xlsx", "a.xls"])
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(InputError, match=f"{name}: it cannot be read as"):
        read(gzip.compress(CSV)[:30], name)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx"])
def test_the_limit_is_on_the_unpacked_size(read, monkeypatch, name):
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)
    content = gzip.compress(CSV * 200) if name.endswith("gz") else saved(DAYS.to_excel)
    assert len(content) < 10_000
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        read(content, name)


def test_the_longest_sheet_is_read_and_the_others_are_mentioned(read, notes):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        DAYS[:2].to_excel(writer, sheet_name="Draft", index=False)
        DAYS.to_excel(writer, sheet_name="Data", index=False)
    assert contents(read(file.getvalue(), "a.xlsx")) == EXPECTED
    assert "not 'Draft'" in notes[0]
    assert len(read(file.getvalue(), "a.xlsx", sheet="Draft")[0].values) == 2
    with pytest.raises(InputError, match="'Draft', 'Data'"):
        read(file.getvalue(), "a.xlsx", sheet="x")


def test_columns_can_be_chosen_and_unused_ones_are_mentioned(read, notes):
    text = DAYS.assign(east=[7, 8, 9], remark="fine").to_csv()
    assert contents(read(text, value_column="South,3")) == EXPECTED
    assert not notes
    assert list(contents(read(text))) == ["east", "north", "south"]
    assert list(contents(read(text.replace("east", "value")))) == ["data"]
    assert [note.count("(such as") for note in notes] == [1, 3]
    assert all("'remark'" in note for note in notes)


def test_a_long_name_is_offered_whole():
    name = "Actual Total Load [MW] - Northland (NL)"
    assert read_recordings([CASES / "long_column_name.csv"])[0].name == name


def test_names_and_columns_together_give_a_series_for_each_pair(read):
    found = contents(read("ticker,date,open,close\na,2024-01-01,1,2\nb,2024-01-01,3,4\n"))
    assert {name: own["2024-01-01"] for name, own in found.items()} == {
        "a/open": 1,
        "a/close": 2,
        "b/open": 3,
        "b/close": 4,
    }


def test_an_empty_series_and_a_total_are_mentioned(read, notes):
    assert list(contents(read("series,date,value\na,2024-01-01,1\nb,2024-01-01,unavailable\nTotal,,1\n"))) == ["a"]
    assert ("'Total" in notes[0], "1 of 2 values" in notes[1], "'b'" in notes[1]) == (True, True, True)


@pytest.mark.parametrize(
    ("header", "cells", "time"),
    [
        ("YEAR,DOY", "2024,60", "2024-02-29"),
        ("YEAR,MO,DY,HR", "2024,2,29,7", "2024-02-29 07:00"),
        ("Year,Month,Day,Hour,Minute", "2024,2,29,7,30", "2024-02-29 07:30"),
        ("month,year", "3,2024", "2024-03-01"),
        ("Year,Month", "2024,March", "2024-03-01"),
        ("Year,Quarter", "2024,3", "2024-07-01"),
        ("Year,Quarter", "2024,Q3", "2024-07-01"),
        ("Date,Hour", "2024-02-29,24", "2024-03-01"),
        ("Date,Time", "13/03/2024,18.30.00", "2024-03-13 18:30"),
        ("Datum,Uhrzeit", "2024-03-13,08.30", "2024-03-13 08:30"),
        ("time", "2024-03-13 08.30", "2024-03-13 08:30"),
        ("time", "13.03.2024 08:00 - 13.03.2024 09:00", "2024-03-13 08:00"),
        ("time", "13/Mar/2024:08:30:00 -0700", "2024-03-13 15:30"),
        ("time", "Wed Mar 13 08:30:00 UTC 2024", "2024-03-13 08:30"),
        ("time", "3/13/2024 12:05 AM", "2024-03-13 00:05"),
        ("time", "13.03.2024 24:00", "2024-03-14"),
        ("Year,Week", "2021,1", "2021-01-04"),
        ("Date,Time", "2024-03-13,08:00-09:00", "2024-03-13 08:00"),
        ("time", "2024-03-13T08:00+01:00/2024-03-13T09:00+01:00", "2024-03-13 07:00"),
        ("period", "2024Q2", "2024-04-01"),
        ("period", "Q2 2024", "2024-04-01"),
        ("period", "2024M05", "2024-05-01"),
        ("period", "2024-W05", "2024-01-29"),
        ("period", "05/2024", "2024-05-01"),
    ],
)
def test_times_in_parts_and_other_spellings(read, header, cells, time):
    assert contents(read(f"{header},T2M\n{cells},1.5\n")) == {"data": {time: 1.5}}


@pytest.mark.parametrize(("ends", "hours"), [(["09", "10", "11"], [8, 9, 10]), (["05"] * 3, [13, 14, 15])])
def test_an_end_that_moves_with_the_start_is_no_offset(read, ends, hours):
    rows = [f"1970-01-01 {8 + row:02}:00-{end}:00,1\n" for row, end in enumerate(ends)]
    assert (read("time,value\n" + "".join(rows))[0].times / 3600).tolist() == hours


@pytest.mark.parametrize("corner", ["Year", ""])
def test_months_across_are_one_monthly_series(read, corner):
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    table = pd.DataFrame([range(12), range(12, 24)], pd.Index([2020, 2021], name=corner), months[:12].strftime("%b"))
    assert contents(read(table.to_csv())) == {"data": dict(zip(months.astype(str), range(24), strict=True))}


@pytest.mark.parametrize(
    ("values", "options", "kept"),
    [
        ([27, -999, 28, -9999.9], {}, [27, 28]),
        ([1013, -999, 0], {}, [1013, 0]),
        ([-30, -99, 40, 9999.9], {}, [-30, 40]),
        ([-800, -999, 500], {}, [-800, -999, 500]),
        ([799, 999, 899], {}, [799, 999, 899]),
        ([999, 999], {}, [999, 999]),
        ([1, 99.9, 2], {}, [1, 99.9, 2]),
        ([27, -999], {"missing": ()}, [27, -999]),
        ([27, -999, -1], {"missing": (-1,)}, [27, -999]),
    ],
)
def test_a_fill_value_is_missing_only_far_outside_its_series(read, notes, values, options, kept):
    [recording] = read("value\n" + "\n".join(map(str, values)), every=1, **options)
    assert recording.values.tolist() == kept
    assert any("fill value" in note for note in notes) == (kept != values and not options)
