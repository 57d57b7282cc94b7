import numpy as np

from crawler.exchange.feeds.replay import shifted_to, with_stream_names
from crawler.files import read_recordings
from tests.support import SHARED, START, make_recording, needs_shared


def clocked(name, start, rows):
    """A recording whose values are its original times."""
    return make_recording(name, start + 60.0 * np.arange(rows), start=start)


def shift(moved):
    return set((moved.times - moved.values).tolist())


def test_overlapping_files_share_a_shift_and_each_has_history():
    first, second, apart = shifted_to(START, [clocked("a", 0, 2000), clocked("b", 6000, 2000), clocked("c", 1e8, 100)])
    assert shift(first) == shift(second) != shift(apart)
    assert [int((moved.times < START).sum()) for moved in (first, second, apart)] == [400, 300, 50]


def test_a_chain_of_overlaps_never_shows_one_moment_twice():
    chain = [clocked(f"{link}", 60_000 * link, 2500) for link in range(6)]
    moved = shifted_to(START, chain)
    assert all(each.times[0] < START < each.times[-1] for each in moved)
    for one in moved:
        for other in moved:
            overlap = one.values[0] <= other.values[-1] and other.values[0] <= one.values[-1]
            assert not overlap or shift(one) == shift(other)


@needs_shared
def test_every_recorded_stream_is_live_at_the_start():
    for moved in shifted_to(START, with_stream_names(read_recordings([SHARED / "data/streams"]))):
        assert (moved.times < START).sum() >= 200, moved.name
        assert ((moved.times > START + 100) & (moved.times < START + 12_000)).any(), moved.name
