"""The detector, on series whose incidents are planted."""

import numpy as np
import pytest

from crawler.forecasting.anomalies import Criteria, Detector
from crawler.forecasting.history import History
from crawler.runtime.array_codec import decode, encode
from strategies.calendars import Region
from tests.forecasting.well_behaved import DAY, KINDS, incidents, well_behaved

A_DAY = 288
AT = 9 * A_DAY


def series(kind, days=12, seed=0):
    return well_behaved(kind, np.random.default_rng(seed), 300, days)


def after(row, found):
    return [each for each in found if each[0] >= row]


@pytest.mark.parametrize("kind", ["white", "daily", "weekly", "trend"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("change", "caught_within"),
    [([14.0], 0), ([8.0] * 80, 12), ([60.0] * 200, 0), (np.linspace(0, 20, 200), 140)],
    ids=["spike", "shift", "outage", "drift"],
)
def test_an_incident_is_one_alert_that_lasts_as_long(kind, sign, change, caught_within):
    times, values = series(kind)
    values[AT : AT + len(change)] += sign * np.array(change)
    ((first, last, named),) = after(8 * A_DAY, incidents(times, values))
    assert AT <= first <= AT + caught_within
    assert AT + len(change) <= last <= AT + len(change) + 24
    assert named == ("high" if sign > 0 else "low")


def test_a_frozen_value_and_wild_swings_are_incidents_though_the_level_is_usual():
    times, values = series("white")
    frozen, wild = values.copy(), values.copy()
    frozen[AT : AT + 100] = 50.2
    assert incidents(times, frozen, batch=1) == [[AT + 14, AT + 110, "frozen"]]
    assert incidents(times, frozen, Criteria(frozen=0.0)) == []
    wild[AT : AT + 100] = 50 + 3.5 * (-1) ** np.arange(100)
    ((first, last, kind),) = incidents(times, wild)
    assert (AT <= first < AT + 40, last > AT + 100, kind) == (True, True, "erratic")


def test_a_constant_stream_is_quiet_until_it_moves():
    times, values = series("white")
    values[:] = 0
    values[AT] = 1
    assert [(first, kind) for first, _, kind in incidents(times, values)] == [(AT, "high")]


def test_a_new_nightly_job_is_learned_and_the_same_load_at_noon_still_alerts():
    times, values = series("daily", days=20)
    hour = times % DAY / 3600
    values[(np.arange(len(times)) > 5 * A_DAY) & (hour >= 2) & (hour < 2.5)] += 40
    noon = np.flatnonzero((hour >= 12) & (hour < 12.5))[-6:]
    values[noon] += 40
    *nights, (first, _, _) = incidents(times, values, batch=1)
    assert 1 <= len(nights) <= 2
    assert all(start < 7 * A_DAY for start, _, _ in nights)
    assert first == noon[0]


def test_an_incident_does_not_teach_that_it_is_normal():
    times, values = series("daily", days=16)
    starts = [AT, AT + A_DAY, AT + 4 * A_DAY + 100]
    for start in starts:
        values[start : start + 60] += 30
    found = incidents(times, values)
    assert [first for first, _, _ in found] == starts
    assert all(last >= first + 60 for first, last, _ in found)


@pytest.mark.parametrize("kind", ["white", "daily"])
def test_a_lasting_change_is_accepted_after_a_day_and_watching_goes_on(kind):
    times, values = series(kind, days=26)
    values[AT:] += 80
    values[AT + 3 * A_DAY] += 20
    found = incidents(times, values)
    assert [first for first, _, _ in found] == [AT, AT + 3 * A_DAY]
    assert found[0][1] == AT + A_DAY - 4


def test_well_behaved_series_rarely_alert():
    found = [after(2 * A_DAY, incidents(*series(kind, 16, seed=100), batch=8)) for kind in KINDS]
    assert sum(map(len, found)) / (2 * len(KINDS)) <= 0.1


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e60, 0), (-1, 0), (1, 1e12)])
def test_the_unit_does_not_matter(scale, offset):
    times, values = series("nightly job")
    values[AT : AT + 50] += 15
    spans = [[each[:2] for each in incidents(times, own)] for own in (values, offset + scale * values)]
    assert spans[0] == spans[1] != []


@pytest.mark.parametrize("seed", range(8))
def test_batches_and_restarts_change_nothing_and_the_verdict_is_finite(seed):
    rng = np.random.default_rng(seed)
    times = 1.7e9 + np.cumsum(rng.choice([1e-3, 60, 300, 4e4, 3e6], 1500, p=[0.05, 0.8, 0.14, 0.008, 0.002]))
    values = rng.standard_cauchy(1500).round(seed % 3) * 10.0 ** rng.choice([0, 0, 0, 90, -90], 30).repeat(50)
    region, whole = Region("Europe/Berlin"), Detector(Criteria())
    whole.observe(times, region.to_local(times), values)
    history = History("a.json", region, Criteria())
    for rows in np.split(np.arange(1500), np.unique(rng.integers(1, 1500, 30))):
        history.extend(times[rows], values[rows])
        assert np.isfinite([each for each in history.detector.verdict if not isinstance(each, str)]).all()
        saved = {part: decode(*encode(state)) for part, state in history.state().items()}
        history = History("a.json", region, Criteria())
        history.restore(saved)
    assert encode(history.detector.state()) == encode(whole.state())


def test_a_history_that_was_saved_unwatched_gets_a_detector_from_its_points():
    times, values = series("white", days=5)
    values[-3:] += 30
    unwatched, watched = History("a.json"), History("a.json", criteria=Criteria())
    unwatched.extend(times, values)
    watched.restore(unwatched.state())
    assert (watched.detector.verdict.kind, watched.detector.verdict.expected) == ("high", pytest.approx(50, abs=1.5))
