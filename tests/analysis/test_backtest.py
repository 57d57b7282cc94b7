import json

import numpy as np
import pytest
from scipy.signal import lfilter

from crawler.analysis.error_bars import standard_error
from crawler.game.scenario_scores import score_scenarios
from tests.support import crawler, write_csv


def scenarios(tmp_path, name, times, values, rules):
    rows = "".join(f"{time},{value}\n" for time, value in zip(times, values, strict=True))
    (tmp_path / name).mkdir()
    (tmp_path / name / "s.csv").write_text("time,value\n" + rows)
    crawler("backtest", tmp_path / name, "--rules", rules, "--scenarios-out", tmp_path / f"{name}_out")
    return np.load(tmp_path / f"{name}_out/s.npz")["scenarios"]


@pytest.mark.parametrize("rules", ["nearest", "classic"])
def test_changing_later_rows_changes_no_earlier_scenario(tmp_path, rules):
    rng = np.random.default_rng(0)
    times, values = 1_700_000_000 + rng.choice([1, 30, 60], 400).cumsum(), rng.poisson(20, 400)
    first = scenarios(tmp_path, "first", times, values, rules)
    times[250:], values[250:] = times[249] + 1 + 900 * np.arange(150), 3 * values[250:] + 1
    second = scenarios(tmp_path, "second", times, values, rules)
    assert first.shape == (400, 4, 225)
    assert np.isfinite(first).all()
    assert (first[:250] == second[:250]).all()
    assert (first[250:] != second[250:]).any(axis=(1, 2)).all()


def test_the_report_agrees_with_the_scenarios_and_with_itself(tmp_path):
    values = np.random.default_rng(0).standard_normal(400).cumsum()
    path = write_csv(tmp_path / "walk.csv", values)
    result = json.loads(crawler("backtest", path, "--json", "--scenarios-out", tmp_path).stdout)
    (at_310,) = (row for row in result["horizons"] if row["delay"] == 310)
    played = np.load(tmp_path / "walk.npz")["scenarios"][:-6, 1]
    by_definition = np.abs(played - values[6:, None]).mean() - np.abs(played[:, None] - played[..., None]).mean() / 2
    assert (at_310["scored"], at_310["crps"]) == (394, pytest.approx(by_definition))
    assert sum(at_310["weights"].values()) == pytest.approx(1)
    assert sum(row["winnings"] for row in result["horizons"]) == pytest.approx(result["balances"]["crawler"])
    assert result == json.loads(crawler("backtest", path, "--json").stdout)
    shown = crawler("backtest", path, "--rivals", "none").stdout
    assert "walk " in shown
    assert "walk.json" not in shown


def test_the_number_of_processes_changes_nothing(tmp_path):
    for seed in range(4):
        write_csv(tmp_path / f"{seed}.csv", np.random.default_rng(seed).poisson(4, 1001))
    runs = [crawler("backtest", tmp_path, "--json", "--delays", 70, "--jobs", jobs).stdout for jobs in (1, 2)]
    assert runs[0] == runs[1]


def test_error_bars_allow_for_overlap():
    overlapping = lfilter(np.ones(20), 1, np.random.default_rng(0).standard_normal((300, 2000)))
    claimed = np.mean([standard_error(terms, 20) for terms in overlapping])
    assert claimed == pytest.approx(overlapping.mean(axis=1).std(), rel=0.15)


def test_ties_are_spread_evenly_over_the_atom():
    ordered = np.repeat([1.0, 2.0, 3.0], 75)
    assert [score_scenarios(ordered, 2.0, probability)[1] for probability in (0.0, 1.0)] == pytest.approx(
        [1 / 3, 2 / 3]
    )
