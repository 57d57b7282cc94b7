import numpy as np
import pytest

from crawler.play.polling import PollScheduler


def follow(arrivals, skew=0.0):
    """Poll a stream whose stamps are `skew` off our clock. Returns each point's wait, and polls a point."""
    poller, known, now, waits, polls = PollScheduler(), 0, arrivals[20] + 7, [], 0
    while known < len(arrivals):
        polls += 1
        arrived = int(np.searchsorted(arrivals, now, side="right"))
        if arrived > known:
            waits += list(now - arrivals[max(known, 60) : arrived])
            now, known = poller.record_points(arrivals[known:arrived] + skew, now), arrived
        else:
            now = poller.record_miss(now)
    return np.array(waits), polls / (len(arrivals) - 20)


@pytest.mark.parametrize("skew", [0, 3600, -3600, 20])
def test_a_regular_stream_is_polled_just_after_each_point(skew):
    arrivals = 60.0 * np.arange(600) + np.random.default_rng(0).uniform(0, 0.2, 600)
    waits, polls = follow(arrivals, skew)
    assert np.median(waits) < 0.5
    assert np.quantile(waits, 0.99) < 2
    assert polls < 1.3


def test_an_irregular_stream_is_answered_well_within_its_period():
    waits, polls = follow(np.random.default_rng(0).exponential(60, 600).cumsum())
    assert np.median(waits) < 20
    assert polls < 3


def test_a_change_of_cadence_is_learned():
    waits, _ = follow(np.concatenate([np.full(100, 300.0), np.full(300, 10.0)]).cumsum())
    assert np.median(waits[-200:]) < 1
