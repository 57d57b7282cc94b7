import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from strategies.calendars import Region

EPOCH = datetime(1970, 1, 1)


def offsets(times, name):
    return np.array([datetime.fromtimestamp(time, ZoneInfo(name)).utcoffset().total_seconds() for time in times])


@pytest.mark.parametrize("name", ["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kolkata"])
def test_local_times_are_those_of_zoneinfo(name):
    random, region = np.random.default_rng(0), Region(name)
    for times in (random.integers(-5e9, 1e11, 2000), 1.7e9 // 1800 * 1800 + 1800 * np.arange(18000), [1.7e9] * 300):
        np.testing.assert_array_equal(region.to_local(times), times + offsets(times, name))
        expected = [(EPOCH + timedelta(seconds=int(time))).replace(tzinfo=ZoneInfo(name)).timestamp() for time in times]
        np.testing.assert_array_equal(region.to_utc(times), expected)


def test_times_are_written_with_their_offset():
    time = datetime(2024, 3, 31, 6, tzinfo=UTC).timestamp()
    assert Region("Europe/Berlin").isoformat(time) == "2024-03-31T08:00:00+02:00"
    assert Region().isoformat(-0.5) == "1969-12-31T23:59:59.500000+00:00"
    with pytest.raises(ValueError, match="outside the years"):
        Region().isoformat(1e15)


@pytest.mark.parametrize("name", ["Europe/Berlin", "America/New_York", "Australia/Sydney", "America/St_Johns"])
def test_offsets_that_change_give_the_coming_changes(name):
    times = 1.705e9 + 3600 * np.arange(3000)
    later = times + 200 * 86400
    region = Region.from_offsets(times, offsets(times, name))
    np.testing.assert_array_equal(region.to_local(later) - later, offsets(later, name))


@pytest.mark.parametrize("seen", [[3600, 3600, 3600], [3600, 19800, -7200]])
def test_other_offsets_are_kept_and_the_last_goes_on(seen):
    times = 1.705e9 + 86400 * np.array([0, 1, 2, 180])
    assert (Region.from_offsets(times[:3], seen).to_local(times) - times).tolist() == [*seen, seen[-1]]


def test_holidays():
    first = (date(2019, 12, 24) - EPOCH.date()).days
    assert np.flatnonzero(Region(holidays="de-by").holidays(first, 20)).tolist() == [1, 2, 8, 13]
    assert np.flatnonzero(Region(holidays="US").holidays(first, 20)).tolist() == [1, 8]
    assert np.flatnonzero(Region(holidays="NYSE").holidays(first, 20)).tolist() == [1, 8]
    assert Region().holidays(first, 20).tolist() == [False] * 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Berlin"], "Europe/Berlin'\\?"),
        (["america/new york"], "America/New_York"),
        (["Europe"], "unknown time zone"),
        ([""], "IANA name"),
        (["UTC", "Germany"], "did you mean 'DE'"),
        (["UTC", "XQ"], "country code"),
        (["UTC", "DE-ZZ"], "BY"),
    ],
)
def test_unknown_names_get_a_likely_fix(arguments, message):
    with pytest.raises(ValueError, match=message):
        Region(*arguments)


def test_learning_a_calendar_imports_no_heavy_package():
    code = (
        "import sys; from strategies.calendars import Calendar; Calendar.learn([0, 60]);"
        "print(*{'pandas', 'holidays', 'numba'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
