"""One small series, saved in many ways, always reads the same."""

import csv
import io
import random
import struct
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

STAMPS = [datetime(2024, *parts, tzinfo=UTC) for parts in [(1, 2), (1, 13, 9, 30), (2, 3, 17, 5), (11, 4, 12)]]
TIMES = [stamp.timestamp() for stamp in STAMPS]
VALUES = [1234.5, -0.25, 1300.0, 1234567.125]


def save(header=("time", "value"), time=lambda t: int(t.timestamp()), value=repr, row=None, **dialect):
    out = io.StringIO()
    rows = [(time(t), value(v)) for t, v in zip(STAMPS, VALUES, strict=True)]
    rows = [row(i, *pair) for i, pair in enumerate(rows)] if row else rows
    csv.writer(out, lineterminator="\n", **dialect).writerows([header, *rows] if header else rows)
    return out.getvalue()


def dated(pattern, **options):
    return save(time=lambda t: t.strftime(pattern), **options)


def grouped(thousands, decimal, delimiter=";"):
    marks = str.maketrans({",": thousands, ".": decimal})
    return save(value=lambda v: f"{v:,}".translate(marks), delimiter=delimiter)


CLEAN = save()
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
FORMS = {
    "clean": CLEAN,
    **{f"separator {d!r}": save(delimiter=d) for d in ";\t| "},
    **{f"line end {end!r}": CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\r\r\n", ",\n")},
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "cp1252": grouped("\xa0", ",").replace("value", "Température °C").encode("cp1252"),
    "all quoted": save(quoting=csv.QUOTE_ALL),
    "padded": CLEAN.replace(",", " , "),
    "title": "Report for 2024\n\n" + CLEAN,
    "padded title": "Report,\n,\n" + CLEAN,
    "metadata": "Exported,2024-05-01\nRows,4\nUnit,kW\n\n" + CLEAN,
    "worded metadata": "Symbol,ABC\nSource,Feed\n" + save(("Date", "Close")),
    "aligned": "".join(f"  {t:<14.0f}{v:<14}\n" for t, v in zip(TIMES, VALUES, strict=True)),
    "comments": "# made 2024-05-01, by hand\n" + CLEAN.replace(ROWS[1], "# pause\n" + ROWS[1]),
    "sep line": "sep=;\n" + save(delimiter=";"),
    "units row": HEADER + "s,kW\n" + "".join(ROWS),
    "footer": CLEAN + ",\nTotal,1237101.375\nSource: the meter\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "joined files": CLEAN.replace(ROWS[2], HEADER + ROWS[2]),
    "newest first": HEADER + "".join(reversed(ROWS)),
    "no header": "".join(ROWS),
    "no header, title": "Meter 7\n" + "".join(ROWS),
    "no header, swapped": save(None, row=lambda i, t, v: (v, t)),
    "other names": save(("Messzeit", "Leistung")),
    "case and order": save(("VALUE ", " Time"), row=lambda i, t, v: (v, t)),
    "wrapped names": save(("Time\n(UTC)", "Power\n(kW)")),
    "pandas index": save(("", "when", "load"), row=lambda i, t, v: (i, t, v)),
    "pandas series": dated("%Y-%m-%d %H:%M", header=("", "0")),
    "extra columns": save(("time", "note", "n", "value"), row=lambda i, t, v: (t, "a;b, c", i % 2, v)),
    "one named series": save(("series", "time", "value"), row=lambda i, t, v: ("a", t, v)),
    "decimal comma": grouped("", ","),
    "quoted decimal comma": grouped("", ",", ","),
    "thousands commas": grouped(",", ".", ","),
    "thousands points": grouped(".", ","),
    "thousands spaces": grouped("\u202f", ","),
    "thousands apostrophes": grouped("\u2019", "."),
    "accounting": save(value=lambda v: f"${v:,}" if v > 0 else f"(${-v})"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    **{f"epoch x{k}": save(time=lambda t, k=k: int(t.timestamp()) * k) for k in (10**3, 10**6, 10**9)},
    "epoch with commas": save(time=lambda t: f"{t.timestamp():,.0f}"),
    "epoch exponent": save(time=lambda t: f"{t.timestamp():.18e}"),
    "day numbers": save(("Date", "value"), time=lambda t: t.timestamp() / 86400 + 25569),
    "offsets": save(time=lambda t: t.astimezone(timezone(timedelta(hours=t.month - 5))).isoformat()),
    "date and clock": dated("%d/%m/%Y %H:%M", header=("Date", "Time", "kW"), row=lambda i, t, v: (*t.split(), v)),
    "midnight left out": dated("%m/%d/%Y %H:%M").replace(" 00:00", ""),
    **{
        pattern: dated(pattern)
        for pattern in (
            *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %H:%M"),
            *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M", "%d.%m.%y %H:%M", "%m/%d/%y %H:%M"),
            *("%d %b %Y %H:%M", "%B %d, %Y %I:%M %p", "%d-%b-%y %H:%M", "%a, %d %b %Y %H:%M:%S GMT"),
            *("%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%Y年%m月%d日 %H:%M"),
        )
    },
    "lagged": str([[t, v] for t, v in zip(TIMES, VALUES, strict=True)][::-1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(read, form):
    [recording] = read(FORMS[form])
    assert recording.times.tolist() == TIMES
    assert recording.values.tolist() == VALUES
    assert (recording.name, recording.group, recording.skipped) == ("data", None, 0)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_any_float_survives_the_round_trip(read, separator, decimal):
    values = np.array(struct.unpack("500d", random.Random(1).randbytes(4000)))
    values = values[np.isfinite(values)].tolist()
    rows = [f"{1_700_000_000 + i}{separator}{v!r}".replace(".", decimal) for i, v in enumerate(values)]
    assert read("\n".join(rows))[0].values.tolist() == values


@pytest.mark.parametrize(
    ("name", "cells", "dates"),
    [
        ("year", ["1999", "2000"], ["1999-01-01", "2000-01-01"]),
        ("time", ["20240131", "20240201"], ["2024-01-31", "2024-02-01"]),
        ("month", ["2024-01", "2024-02"], ["2024-01-01", "2024-02-01"]),
        ("month", ["Jan 1950", "Feb 1950"], ["1950-01-01", "1950-02-01"]),
        ("time", ["-315619200", "315532800"], ["1960-01-01", "1980-01-01"]),
        ("time", ["0", "86400"], ["1970-01-01", "1970-01-02"]),
    ],
)
def test_coarse_and_early_dates(read, name, cells, dates):
    [recording] = read(f"{name},value\n{cells[0]},1\n{cells[1]},2\n")
    assert recording.times.tolist() == [datetime.fromisoformat(d + "T00:00Z").timestamp() for d in dates]
