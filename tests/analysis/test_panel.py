import json

import numpy as np
import pytest
from scipy.stats import spearmanr

from benchmarks.ladder import RUNGS, WEEK, climb, planted
from crawler.analysis.coverage import error_by_coverage
from crawler.analysis.era_scores import rank_correlation
from crawler.files import Recording
from crawler.forecasting.registry import missing_extra, strategy_class
from strategies.confidence import SCORES, relative_error
from tests.support import crawler


def write_panel(path, columns, every=WEEK):
    rows = [
        f"s{name},{1.4e9 + every * at:.0f},{value}" for name, own in enumerate(columns) for at, value in enumerate(own)
    ]
    path.write_text("\n".join(["series,time,value", *rows]))
    return path


def test_rank_correlation_is_spearmans():
    first, second = np.random.default_rng(0).integers(5, size=(2, 50)).astype(float)
    assert rank_correlation(first, first + second) == pytest.approx(spearmanr(first, first + second).statistic)
    assert rank_correlation(np.ones(50), second) == 0


@pytest.mark.parametrize("rung", RUNGS)
def test_each_rung_finds_a_planted_reversal(rung):
    if missing := missing_extra(strategy_class(RUNGS[rung]["strategy"])):
        pytest.skip(missing)
    member = RUNGS[rung]
    if rung == "LSTM":
        member = member | {"options": member["options"] | {"updates": 100}}
    late = climb(planted(30, 100, 0.3), member)["eras"][-40:]
    assert np.mean([era["raw"] for era in late]) > 0.15
    assert abs(np.mean([era["random"] for era in late])) < 0.08


def test_four_weeks_expose_lag_five_and_nothing_newer():
    noise = np.random.default_rng(0).standard_normal((30, 64))
    times = 1.4e9 + WEEK * np.arange(60)

    def score(period):
        panel = [Recording(f"s{name}", times, np.resize(own[:period], 60), "p") for name, own in enumerate(noise)]
        scored = climb(panel, {"strategy": "last"})
        assert scored["newest_lag"] == 5
        return scored["eras"][-1]["raw"]

    assert score(5) > 0.99
    assert score(4) < 0.5


def test_relative_errors_and_their_curve():
    assert relative_error([0, 0, 2, 4, -1], [0, 3, 0, 5, 1]).tolist() == [0, 1, 1, 0.2, 2]
    errors, scores = np.array([4.0, 0, 1, 3]), np.array([9.0, 1, 5, 5])
    assert error_by_coverage(errors, scores, [0.25, 0.5, 0.75, 1]) == pytest.approx([0, 1, 4 / 3, 2])


def test_the_backtest_compares_every_score(tmp_path):
    rng = np.random.default_rng(0)
    panel = write_panel(
        tmp_path / "p.csv", [10 * np.exp(0.02 * (1 + at) * rng.standard_normal(40)) for at in range(24)]
    )
    arguments = ("backtest", panel, "--delays", 3600, "--confidence", "--rivals", "none")
    result = json.loads(crawler(*arguments, "--json").stdout)
    curves = {row["score"]: row["relative_error"] for row in result["confidence"]}
    assert set(curves) == {name for name, score in SCORES.items() if not missing_extra(score)}
    for name in curves.keys() & {"width", "error_forest", "dropout"}:
        assert curves[name]["0.25"] < 0.6 * curves["chance"]["0.25"]
    assert len({round(curve["1.0"], 9) for curve in curves.values()}) == 1
    assert not result["faults"]


def test_the_backtest_shows_a_panels_autocorrelations_and_post_processors(tmp_path):
    from statsmodels.tsa.stattools import acf

    columns = [each.values for each in planted(12, 45)]
    (tmp_path / "c.yaml").write_text("strategies: [{use: [lag_reversal], post: [neutralize]}]")
    arguments = (
        "backtest",
        write_panel(tmp_path / "p.csv", columns),
        "--delays",
        4 * WEEK,
        "--config",
        tmp_path / "c.yaml",
    )
    (panel,) = json.loads(crawler(*arguments, "--json").stdout)["panels"]
    medians = [row["quantiles"]["0.5"] for row in panel["autocorrelations"]]
    assert medians == pytest.approx(np.median([acf(each, nlags=20)[1:] for each in columns], axis=0))
    assert any(era["raw"] != era["submitted"] for era in panel["delays"][0]["eras"])
    shown = crawler(*arguments).stdout
    assert all(words in shown for words in ("rank correlation", "autocorrelations", "neutralize"))
