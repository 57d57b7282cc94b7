import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from crawler.contests.synth_entry import entry_files
from crawler.contests.synth_mixtures import nearest_mixtures
from strategies import LEVELS

crunch_synth = pytest.importorskip("crunch_synth", reason="it needs the synth extra")

from crunch_synth.examples.exampletracker import GaussianStepTracker  # noqa: E402
from crunch_synth.tracker_evaluator import crps_integral  # noqa: E402

from crawler.contests.synth import Tracker  # noqa: E402

DAY, START = 86400, 1_704_067_200


def ticks(changes, every=60):
    return [(START + every * row, price) for row, price in enumerate((1e5 + np.cumsum(changes)).tolist())]


def noise(size):
    return 50 * np.random.default_rng(0).standard_normal(size)


def tracking(*batches):
    tracker = Tracker()
    for batch in batches:
        tracker.tick({"BTC": batch})
    return tracker


def deviation(density):
    return np.sqrt(sum(part["weight"] * part["density"]["params"]["scale"] ** 2 for part in density["components"]))


@pytest.mark.parametrize("truth", [stats.norm(5, 2), stats.t(3, -1, 40), stats.laplace(0, 1e-4)])
def test_the_mixture_is_close_to_the_quantiles(truth):
    (centre,), (weights,), (deviations,) = nearest_mixtures(truth.ppf(LEVELS.clip(1e-4, 1 - 1e-4))[None])
    levels = np.linspace(0.01, 0.99, 99)
    assert stats.norm.cdf(truth.ppf(levels)[:, None], centre, deviations) @ weights == pytest.approx(levels, abs=0.006)


@pytest.mark.parametrize("name", ["1h", "24h"])
def test_it_beats_the_example_by_the_contests_evaluator_where_volatility_follows_the_clock(name):
    profile, minutes = crunch_synth.FORECAST_PROFILES[name], np.arange(9 * 1440)
    prices = ticks(noise(len(minutes)) * np.where(minutes % 1440 < 1000, 0.2, 2))
    scores = []
    for tracker in (Tracker(), GaussianStepTracker()):
        evaluator = crunch_synth.TrackerEvaluator(tracker)
        evaluator.tick({"BTC": prices[:-1441]})
        evaluator.enqueue_predictions("BTC", profile["horizon"], profile["steps"])
        evaluator.tick({"BTC": prices[-1441:]})
        evaluator.evaluate_quarantine("BTC")
        assert bool(evaluator.vol_scores["BTC"]) == (name == "1h")
        scores.append(evaluator.overall_score())
    assert 0 < scores[0] < 0.85 * scores[1]


def test_each_interval_gets_its_own_change_not_the_total_so_far():
    found = tracking(ticks(noise(3000))).predict("BTC", 3600, 900)
    assert [each["step"] for each in found] == [900, 1800, 2700, 3600]
    assert [deviation(each) for each in found] == pytest.approx([50 * np.sqrt(15)] * 4, rel=0.2)


def test_late_revised_and_unusable_prices_leave_the_answer_of_a_clean_history():
    prices = ticks(noise(500))
    untidy = tracking([(prices[-3][0], 5.0), *prices[:200], *prices[300:-3]])
    untidy.predict("BTC", 3600, 300)
    untidy.tick({"BTC": [list(each) for each in prices[:199:-1]]})
    untidy.tick({"BTC": [(START + 10, None), (START + 70, 0.0), (START + 130, float("nan"))]})
    assert untidy.predict("BTC", 3600, 300) == tracking(prices).predict("BTC", 3600, 300)


@pytest.mark.parametrize("count", [1, 2, 3000])
def test_a_price_that_never_moves_scores_near_zero(count):
    found = tracking(ticks(np.zeros(count))).predict_all("BTC", 3600, [60])[60]
    assert len(found) == 60
    assert crps_integral(found[0], 0.0, -1500, 1500) < 2


def test_an_asset_with_no_price_gets_no_densities_and_a_new_asset_does():
    tracker = tracking([(START, None)])
    assert tracker.predict("BTC", 3600, 60) == tracker.predict("ETH", 3600, 60) == []
    tracker.tick({"NEW": ticks(noise(100))})
    assert len(tracker.predict("NEW", 3600, 60)) == 60


def test_the_overnight_jump_is_in_the_interval_where_the_contest_scores_it():
    times = (START + DAY * np.arange(24)[:, None] + 15 * 3600 + 300 * np.arange(72)).ravel()
    changes = noise(len(times))
    changes[::72] *= 30
    prices = list(zip(times.tolist(), (1e5 + changes.cumsum()).tolist(), strict=True))
    found = tracking(prices[:-80]).predict("BTC", DAY, 3600)
    store = tracking(prices).prices
    priced_at = [store.get_closest_price("BTC", prices[-81][0] + 3600 * hour)[0] for hour in range(25)]
    assert np.argmax([deviation(each) for each in found]) == np.argmax(np.diff(priced_at))


PLAY = """
import json, socket, sys
socket.socket.connect = socket.getaddrinfo = None
sys.modules["numba"] = None
import main
tracker = main.Tracker()
tracker.tick(json.load(sys.stdin))
files = [module.__file__ for name, module in sys.modules.items() if name.split(".")[0] in ("crawler", "strategies")]
print(json.dumps([files, tracker.predict_all("BTC", 3600, [900])[900]]))
"""


def test_the_entry_runs_on_its_own_files_with_no_network_or_compiler(tmp_path):
    for name, text in entry_files().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    prices = ticks(noise(3000))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", PLAY], input=json.dumps({"BTC": prices}), **options)
    assert done.returncode == 0, done.stderr
    files, densities = json.loads(done.stdout)
    assert all(file.startswith(str(tmp_path / "vendor")) for file in files)
    assert densities == tracking(prices).predict_all("BTC", 3600, [900])[900]
    assert "MIT" in (tmp_path / "vendor/LICENSE").read_text()
