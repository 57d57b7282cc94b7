"""A time with no zone does not take the offset of the row before it, on any version of pandas."""

from datetime import UTC, datetime

from crawler.points import read_points

TIMES = ["2024-01-01T00:00+05:00", "2024-01-01T01:00", "2024-01-01T01:00-03:00", "2024-01-01T05:00"]
EXPECTED = [each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in map(datetime.fromisoformat, TIMES)]


def test_in_a_file(read):
    (recording,) = read("time,value\n" + "".join(f"{time},{row}\n" for row, time in enumerate(TIMES)))
    assert recording.times.tolist() == EXPECTED


def test_from_python():
    assert read_points(range(4), TIMES).times.tolist() == EXPECTED
