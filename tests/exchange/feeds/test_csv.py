"""A followed file gives each row once, under its own time where that is sound."""

import asyncio
import os
import shutil
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.exchange.feeds.support import Feeding
from tests.support import START

HEADER = "time,value\n"
BERLIN = ZoneInfo("Europe/Berlin")
CLOCKS_GO_BACK = datetime(2023, 10, 29, 1, tzinfo=UTC).timestamp()


class GrowingFile:
    """A CSV file that a test writes, and the feed that follows it."""

    def __init__(self, folder, text, now=START, zone="UTC", **options):
        self.path, self._feed = folder / "a.csv", {"csv": "a.csv", **options}
        self.feeding = Feeding(folder, folder / "state", zone)
        self.feeding.clock.time = now
        self.write(text)
        self.restart()

    def write(self, text, at=None, mode="a"):
        clock = self.feeding.clock
        clock.time = max(at or 0, clock.time)
        with self.path.open(mode) as file:
            file.write(text)
        os.utime(self.path, (clock.time, clock.time))

    def append(self, text, at=None, mode="a"):
        """The values that the next reading publishes."""
        before = len(self.feeding.values())
        self.write(text, at, mode)
        asyncio.run(self.feeding.advance(1))
        return self.feeding.values()[before:]

    def restart(self, **options):
        asyncio.run(self.feeding.start(self._feed | options))
        return self.feeding


def rows(first, last):
    """Row N has the value N, and the time `at(N)`."""
    return "".join(f"{at(row):.0f},{row}\n" for row in range(first, last))


def at(row):
    return START + 60.0 * row


def dated(times, form, zone=UTC, first=0):
    return "".join(f"{datetime.fromtimestamp(time, zone):{form}},{row}\n" for row, time in enumerate(times, first))


@pytest.mark.parametrize("size", [0, 3, 150_000])
def test_the_whole_file_is_history_and_then_each_whole_row_comes_once(tmp_path, size):
    file, text = GrowingFile(tmp_path, HEADER + rows(-size, 0)), rows(0, 3)
    assert file.feeding.values() == list(range(-size, 0))
    assert [file.append(part, at(3)) for part in ("", text[:-1], "5\n", "")] == [[], [0, 1], [25], []]
    assert (file.feeding.times(), file.feeding.faults()) == ([at(row) for row in range(-size, 3)], {})


def test_rows_added_while_stopped_are_caught_up_under_their_own_times(tmp_path):
    file = GrowingFile(tmp_path, HEADER + rows(-5, 0))
    file.write(rows(0, 5000), at(9000))
    assert file.restart().times() == file.restart().times() == [at(row) for row in range(-5, 5000)]


def test_a_stream_from_before_positions_were_stored_gets_only_later_rows(tmp_path):
    file = GrowingFile(tmp_path, HEADER + rows(-5, 0))
    file.feeding.host.database.note("feed a.json", None)
    file.write(rows(0, 5), at(9))
    assert file.restart().values() == list(range(-5, 5))


@pytest.mark.parametrize("wild", [2_903_000_000, 900_000_000, START + 7200])
@pytest.mark.parametrize("when", ["history", "last", "live", "stopped"])
def test_one_wild_date_costs_no_other_row_its_time(tmp_path, wild, when):
    lines = [*rows(0, 10).splitlines(True), f"{wild:.0f},10\n", *rows(11, 20).splitlines(True)]
    first = {"history": 15, "last": 11}.get(when, 5)
    file = GrowingFile(tmp_path, HEADER + "".join(lines[:first]), at(first - 1))
    for row in range(first, 20):
        (file.write if when == "stopped" else file.append)(lines[row], at(row))
    file.restart()
    assert file.append(HEADER + "".join(lines[8:]) + rows(20, 21), at(20), "w") == [20]
    assert file.feeding.values() == list(range(21))
    assert np.delete(file.feeding.times(), 10).tolist() == [at(row) for row in range(21) if row != 10]


def test_rows_that_share_a_time_all_count(tmp_path):
    lines = [f"{at(row // 3):.0f},{row}\n" for row in range(30)]
    file = GrowingFile(tmp_path, HEADER + "".join(lines[:20]), at(6))
    for row in range(20, 30):
        assert file.append(lines[row], max(at(row // 3), file.feeding.clock.time)) == [row]
    assert file.feeding.values() == list(range(30))
    assert file.feeding.times() == pytest.approx([at(row // 3) for row in range(30)], abs=3, rel=0)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "UTC"])
@pytest.mark.parametrize("history", [3, 40])
@pytest.mark.parametrize("gap", [600, 3600])
def test_a_clock_change_in_times_with_no_zone_loses_no_row(tmp_path, zone, history, gap):
    times = CLOCKS_GO_BACK + gap * np.arange(-20.0, 20)
    lines = dated(times, "%Y-%m-%d %H:%M", BERLIN).splitlines(True)
    file = GrowingFile(tmp_path, HEADER + "".join(lines[:history]), times[history - 1], zone)
    for time, line in zip(times[history:], lines[history:], strict=True):
        file.append(line, time)
    assert file.feeding.values() == list(range(40))
    assert file.feeding.times()[-3:] == pytest.approx(times[-3:], abs=2, rel=0)
    if zone == "UTC":
        assert "timezone" in " ".join(reason for _, reason in file.feeding.host.events.unreported_faults())
    else:
        assert (file.feeding.times(), file.feeding.faults()) == (times.tolist(), {})


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize("first_day", [(1, 25), (2, 1), (2, 2)])
def test_the_order_of_day_and_month_is_settled_once(tmp_path, form, first_day):
    times = datetime(2024, *first_day, tzinfo=UTC).timestamp() + 3600.0 * np.arange(20 * 24)
    file = GrowingFile(tmp_path, HEADER + dated(times[:12], form), times[11])
    for row in range(12, len(times), 36):
        file.append(dated(times[row : row + 36], form, first=row), times[row + 35])
        assert not file.feeding.faults()
        file.restart()
    assert file.feeding.times() == times.tolist()


def test_an_unclear_file_waits_for_its_setting_and_loses_nothing(tmp_path):
    file = GrowingFile(tmp_path, HEADER + "01/02/2020,1\n02/02/2020,2\n03/02/2020,3\n")
    assert ("date_order" in file.feeding.faults()["feed_failed"], file.feeding.values()) == (True, [])
    assert np.diff(file.restart(date_order="dmy").times()).tolist() == [86400, 86400]


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("how", [os.rename, shutil.copy])
@pytest.mark.parametrize("header", [True, False])
def test_rotation_loses_not_even_the_old_files_last_rows(tmp_path, is_timed, how, header):
    def text(first, last):
        return rows(first, last) if is_timed else "".join(f"{row}\n" for row in range(first, last))

    title = HEADER if is_timed else "value\n"
    file = GrowingFile(tmp_path, title + text(0, 20), at(19))
    file.write(text(20, 22), at(21))
    how(file.path, tmp_path / "a.csv.1")
    assert file.append(title * header, mode="w") == [20, 21]
    assert (file.append(text(22, 60), at(59)), file.feeding.faults()) == (list(range(22, 60)), {})


def test_a_file_may_be_rewritten_or_have_bad_lines(tmp_path):
    file = GrowingFile(tmp_path, HEADER + rows(0, 20), at(19))
    assert file.append(HEADER + rows(20, 22), at(21), "w") == [20, 21]
    assert file.append(HEADER + rows(15, 18), mode="w") == []
    assert (file.append(rows(18, 23), at(22)), file.feeding.faults()) == ([22], {})
    assert file.append(rows(23, 24) + 'oops,what\n"open,1\n1,2,3\nTotal,9\n' + rows(24, 25), at(24)) == [23, 24]
    assert "not a time and a number" in file.feeding.faults()["feed_failed"]


def test_a_file_in_reverse_order_is_sorted(tmp_path):
    def text(count):
        return HEADER + "".join(rows(0, count).splitlines(True)[::-1])

    file = GrowingFile(tmp_path, text(30), at(29))
    assert file.append(text(32), at(31), "w") == [30, 31]
    assert file.feeding.times() == [at(row) for row in range(32)]


def test_a_file_needs_no_times_and_may_be_a_moving_window(tmp_path):
    file = GrowingFile(tmp_path, "5\n5\n")
    assert (file.append("5\n6\n"), file.append("5\n5\n6\n7\n", mode="w")) == ([5, 6], [7])


def test_a_file_may_be_saved_the_european_way(tmp_path):
    file = GrowingFile(tmp_path, "Bericht\r\nDatum;Uhr;Last;Temp\r\n14.11.2023;10:00;1;20\r\n", value_column="Last")
    assert [file.append(f"14.11.2023;10:0{row};{cell};21\r\n") for row, cell in enumerate(["2,5", "1.234"], 1)] == [
        [2.5],
        [1234],
    ]


def test_a_file_that_pauses_each_night_is_not_expected_to_grow_then(tmp_path):
    times = [19_660 * 86400.0 + day * 86400 + 36_000 + 600 * row for day in range(12) for row in range(30)]
    file = GrowingFile(tmp_path, HEADER + dated(times, "%F %T"), times[-1])
    status = file.feeding.publisher.statuses["a.json"]
    assert status.period == 600
    file.append("", times[-1] + 1200)
    assert status.period == 86400 - 29 * 600


def test_a_file_of_several_series_is_refused(tmp_path):
    text = "time,symbol,value\n" + "".join(f"{at(-row // 2):.0f},{'ab'[row % 2]},{row}\n" for row in range(9))
    assert "several series" in GrowingFile(tmp_path, text).feeding.faults()["feed_failed"]


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_writes_rotations_and_restarts_gives_each_row_once(tmp_path, seed):
    rng, file, written = np.random.default_rng(seed), GrowingFile(tmp_path, HEADER + rows(0, 3), at(2)), 3
    for step in range(30):
        more = written + int(rng.integers(1, 30))
        match rng.integers(4):
            case 0:
                file.path.rename(tmp_path / f"a.csv.{step}")
                file.write(HEADER + rows(written, more), at(more))
            case 1:
                file.write(HEADER + rows(max(len(file.feeding.values()) - 5, 0), more), at(more), "w")
            case _:
                file.write(rows(written, more), at(more))
        written = more
        rng.choice([file.restart, lambda: file.append("")])()
    assert file.feeding.values() == list(range(written))
    assert file.feeding.times() == [at(row) for row in range(written)]
