"""Panels, gaps, duplicates, folders and names."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

from crawler.errors import InputError
from crawler.files import read_recordings

T = 1_700_000_000
SHARED = Path(__file__).parents[3] / "shared" / "data"


def contents(recordings):
    return {r.name: list(zip((r.times - T).tolist(), r.values.tolist(), strict=True)) for r in recordings}


@pytest.mark.parametrize("header", ["series,time,value\n", "unique_id,ds,y\n", "Raum,Zeit,Grad\n", ""])
def test_a_panel_gives_one_recording_per_name(read, header):
    recordings = read(f"{header}Zürich,{T},1\nNA,{T},2\nZu\u0308rich ,{T + 1},3\nNA,{T + 1},4\n")
    assert contents(recordings) == {"NA": [(0, 2), (1, 4)], "Zürich": [(0, 1), (1, 3)]}
    assert {r.group for r in recordings} == {"data"}


def test_ids_stay_text(read):
    assert [r.name for r in read(f"series,time,value\n007,{T},1\n7,{T},2\n")] == ["007", "7"]


def test_two_columns_can_name_a_series(read):
    text = f"shop,item,time,value\na,x,{T},1\na,y,{T},2\nb,x,{T},3\nb,y,{T},4\n"
    for options in ({}, {"series_column": "shop"}):
        with pytest.raises(InputError, match="--series-column"):
            read(text, **options)
    assert list(contents(read(text, series_column="shop,item"))) == ["a/x", "a/y", "b/x", "b/y"]


def test_sensors_that_take_turns_do_not_pass_as_one(read):
    text = "room,time,value\n" + "".join(f"{'ab'[i % 2]},{T + i},{100 * (i % 2) + i % 3}\n" for i in range(40))
    with pytest.raises(InputError, match=r"'room'.*--series-column"):
        read(text)
    assert len(read(text, series_column="room")) == 2


def test_missing_and_repeated_rows_are_counted(read):
    [recording] = read(f"time,value\n{T},1\n{T},1\n{T + 1},\n{T + 2},#N/A\n,5\n{T + 3},inf\n{T + 4},2\n")
    assert (contents([recording]), recording.skipped) == ({"data": [(0, 1), (4, 2)]}, 5)


@pytest.mark.parametrize("step", [1, -1])
def test_a_correction_replaces_the_older_entry(read, step):
    rows = [f"{T + i},0\n" for i in range(30)] + [f"{T + 29},7\n"]
    [recording] = read("".join(rows[::step]))
    assert (recording.values.tolist(), recording.skipped) == ([0] * 29 + [7], 1)


def test_every_keeps_the_gaps_and_restarts_for_each_series(read):
    a, b = read("series,value\na,1\nb,2\na,\nb,3\na,4\n", every=60)
    assert (a.times.tolist(), b.times.tolist()) == ([0, 120], [0, 60])
    assert read('load\n1\n""\n2\n', every=60)[0].times.tolist() == [0, 120]


def test_folders_are_sorted_and_clashing_names_told_apart(tmp_path):
    stream, panel = f"{T},1\n", f"series,time,value\nx,{T},1\n"
    files = {"a/s.csv": stream, "b/s.csv": stream, "a/u.CSV": stream, "a/README.txt": "?", "a/._s.csv": "?"}
    files |= {"a/p.csv": f"{panel}y,{T},1\n", "a/q.csv": f"{panel}z,{T},1\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    recordings = read_recordings([tmp_path / "b", tmp_path / "a", tmp_path / "a/u.CSV"])
    assert [r.name for r in recordings] == ["p/x", "y", "q/x", "z", "a/s.csv", "u", "b/s.csv"]


def test_a_missing_file_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_recordings([tmp_path / "gone.csv"])
    with pytest.raises(InputError, match="no data files"):
        read_recordings([tmp_path])


def test_the_import_is_light():
    code = "import sys, crawler.files; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0


@pytest.mark.skipif(not SHARED.is_dir(), reason="the benchmark data is not in ../shared")
def test_the_benchmark_data_reads_exactly():
    for path in [*SHARED.glob("streams/*.csv"), *SHARED.glob("panels/*.csv")]:
        rows = csv.DictReader(path.read_text().splitlines())
        expected = sorted((row.get("series", path.stem), float(row["time"]), float(row["value"])) for row in rows)
        found = [(r.name, t, v) for r in read_recordings([path]) for t, v in zip(r.times, r.values, strict=True)]
        assert found == expected


def test_a_series_called_total_is_not_a_footer(read):
    recordings = read("series,year,value\na,2001,1\nTotal,2001,2\nTotal,,3\n")
    assert {r.name: r.values.tolist() for r in recordings} == {"a": [1], "Total": [2]}


def test_a_row_index_is_not_the_value(read):
    assert read('"","x"\n"1",5\n"2",6\n', every=60)[0].values.tolist() == [5, 6]


def test_a_panels_further_numbers_are_its_features(read):
    a, b = read(f"series,time,value,size,note\na,{T + 1},1,10,x\nb,{T},2,20,y\na,{T},3,30,z\na,{T + 2},,40,z\n")
    assert {name: each.tolist() for name, each in a.features.items()} == {"size": [30, 10]}
    assert b.features["size"].tolist() == [20]
