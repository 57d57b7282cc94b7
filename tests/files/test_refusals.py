"""What is unclear or wrong is refused, with the line, the value and the way out."""

import random

import numpy as np
import pytest
from click.testing import CliRunner

from crawler.cli import main
from crawler.errors import InputError
from crawler.files import formats, series, table
from tests.support import write_csv

T = 1_700_000_000


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        (
            "date,v\n01/02/2024,1\n",
            "line 2.*01/02/2024.*--date-order",
            {"date_order": "dmy"},
            (1706745600, 1),
        ),
        (
            "date,v\n01/02/2024,1\n",
            "line 2.*01/02/2024.*--date-order",
            {"date_order": "mdy"},
            (1704153600, 1),
        ),
        ("d,v\n24/01/30,1\n24/01/31,2\n", "line 2.*24/01/30.*year", {"date_order": "dmy"}, (1895443200, 1)),
        (f't,v\n{T},"1,234"\n', "line 2.*1,234.*--decimal", {"decimal": "."}, (T, 1234)),
        (f't,v\n{T},"1,234"\n', "line 2.*1,234.*--decimal", {"decimal": ","}, (T, 1.234)),
        (f"t;v\n{T + 1};987\n{T};1.234\n", "line 3.*1.234.*--decimal", {"decimal": ","}, (T, 1234)),
        (f"t,shop,sold\n{T},1,2\n{T},2,3\n", "'shop'.*--series-column", {"series_column": "Shop"}, (T, 2)),
        (f"a,b,value\n{T},{T + 1},2\n", "line 2.*--time-column", {"time_column": "b"}, (T + 1, 2)),
        ("time,value\n45292,1\n", "line 2.*45292.*--time-unit", {"time_unit": "excel"}, (1704067200, 1)),
        ("time,value\n5,1\n6,2\n", "line 2.*'5'.*--time-unit", {"time_unit": "s"}, (5, 1)),
        ("time,value\n5,1\n6,2\n", "line 2.*--every", {"every": 60}, (0, 1)),
        ("time,value\n10:00,1\n10:01,2\n", "line 2.*10:00.*--every", {"every": 60}, (0, 1)),
        ("response time\n3.5\n4\n", "line 2.*--every", {"every": 60}, (0, 3.5)),
        ("load\n3,5\n4,5\n", "--every", {"every": 60, "decimal": ","}, (0, 3.5)),
        (f"t,v\n{T},1\n{T},2\n", "line 3.*line 2.*--series-column none", {"series_column": "none"}, (T, 2)),
        (f"t,n,value\n{T},7,1\n{T},8,2\n", "'n'.*--series-column", {"series_column": "n"}, (T, 1)),
        (f"stream,t,v\nA,{T},1\na,{T + 1},2\n", "line 3.*line 2", {"series_column": "stream"}, (T, 1)),
        (f"Время;Мощность\n{T};1\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, (T, 1)),
    ],
)
def test_the_option_in_the_message_settles_it(read, content, message, options, first):
    with pytest.raises(InputError, match=message):
        read(content)
    recording = read(content, **options)[0]
    assert (recording.times[0], recording.values[0]) == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,value\n", "no row of data"),
        (f"time,value\n{T},\n", "no row has both"),
        (f"time,value\n{T},12,5\n{T + 1},13,5\n", "line 2.*3 cells"),
        (f"time,value\n{T},1\n{T + 1},about 2\n", "line 3.*about 2.*not a number"),
        (f"time,value\n{T},about 2\n{T + 1},1\n{T + 2},1\n", "line 2.*about 2.*not a number"),
        (f"time,value\n{T},1\n{T + 1};2\n{T + 2},1\n", "line 3"),
        (f"time,value\n{T},1\n{T + 1},1\n{T + 2};2\n", "line 4"),
        (f"time;value\n{T};1.5\n{T + 1};2,5\n", "line 3.*another decimal mark"),
        (f"time,value\n{T},$1\n{T + 1},€2\n", "line 3.*another unit"),
        (f"time,value\n{T},1\n{T}000,2\n", "line 2.*another unit"),
        (f'time,value\n{T},1\n{T + 1},"2\n{T + 2},3\n', "line 3.*quotation mark"),
        ("date,v\n13/01/2024,1\n01/14/2024,2\n", "line 3.*line 2"),
        ("date,v\n2024-02-28,1\n2024-02-30,2\n", "line 3.*2024-02-30.*not a date"),
        ("date,v\n2024-02-28,1\nnow,2\n2024-02-29,3\n", "line 3.*now.*not a date"),
        ("date,v\n2024-02-28 10:00 CST,1\n", "line 2.*not a date"),
        ("date,v\n13/01/55,1\n14/01/55,1\n", "line 2.*century"),
        (f"series,time,value\na,{T},1\n,{T + 1},2\n", "line 3.*names no series"),
        ("date,ram\n2024-01-01,900 MiB\n2024-01-02,1.07 GiB\n", "line 3.*GiB.*another unit.*MiB"),
        (f"time,value\n{T},1\n{T + 1},12²\n", "line 3.*not a number"),
        ('date,v\n"Jan 2, 2024",1\n"Jan 3, 2024 1:0",2\n', "line 3.*not a date"),
        ("year,month,v\n2024,12,1\n2024,13,1\n", "line 3.*'13' is no month"),
        ("date,v\n2024-12-01,1\n2024-13-01,2\n", "line 3.*not a date"),
        (b"PK\x03\x04rest", "workbook"),
        ("[]", "no rows"),
        ('{"a": 1}', "pairs"),
        ("[[1, 2], [3]]", "item 2"),
        ("[[1, 2],\n]", "as JSON.*line [12]"),
        pytest.param("[" * 100_000, "as JSON.*depth", id="deep"),
        pytest.param("1," * 60_000, "100,000 bytes in a line", id="long line"),
        pytest.param("1," * 3000, "2,000 columns", id="wide"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=rf"data\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    "option",
    ["--date-order=x", "--decimal=;", "--time-unit=h", "--every=0", "--encoding=x", "--time-column=x", "--missing=x"],
)
def test_a_bad_option_is_named(tmp_path, option):
    done = CliRunner().invoke(main, ["forecast", str(write_csv(tmp_path / "a.csv", [1, 2])), option])
    assert done.exit_code == 2
    assert option.partition("=")[0] in done.stderr


@pytest.mark.parametrize(
    ("module", "limit"),
    [(formats, "MAX_BYTES"), (table, "MAX_ROWS"), (table, "MAX_CELLS"), (series, "MAX_SERIES")],
)
def test_limits(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="limit of 2 "):
        read(f"series,time,value\na,{T},1\nb,{T},1\nc,{T},1\n")


SEEDS = [
    f"time,value\n{T},1.5\n{T + 60},-2\n{T + 120},3e2\n",
    "Title\n\nsite;date;kW\na;13.01.2024 10:00;1.234,5\nb;13.01.2024 10:00;(2,5)\na;14.01.24;\n",
    "series\tDate\tTime\tvalue\nx\t2024-01-02\t10:00\t$1\ny\tJan 3, 2024\t1:00 PM\t2\n",
    "year,v\n1999,1\n2000,2\n",
    f"[[{T + 60},1],[{T},null]]",
]
SCRAPS = [
    *',;\t\n\r"-.:/ []{}#0\0é٣²',
    "nan",
    "1e999",
    "1e308",
    "-1e308",
    "9" * 30,
    "time",
    "value",
    "+25:00",
    "%",
]
OPTIONS = [
    {},
    {},
    {"every": 1},
    {"every": 1e9},
    {"decimal": ","},
    {"time_unit": "excel"},
    {"series_column": "1"},
]


def mutate(rng):
    data = bytearray(rng.choice(SEEDS).encode())
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        scrap = rng.choice([rng.choice(SCRAPS).encode()] * 6 + [b"", rng.randbytes(2), data[rng.randint(0, at) : at]])
        data[at : at + rng.choice([0, 1, 1, 3, 12])] = scrap
    return bytes(data) if rng.random() < 0.95 else rng.randbytes(rng.randrange(200))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_any_bytes_give_sound_recordings_or_an_input_error(read, seed):
    rng = random.Random(seed)
    accepted = 0
    for _ in range(500):
        try:
            recordings = read(mutate(rng), **rng.choice(OPTIONS))
        except InputError:
            continue
        accepted += 1
        assert len({recording.name for recording in recordings}) == len(recordings) > 0
        for recording in recordings:
            assert len(recording.times) == len(recording.values) > 0
            assert np.isfinite([recording.times, recording.values]).all()
            assert (np.diff(recording.times) > 0).all()
    assert accepted > 25
