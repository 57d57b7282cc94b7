"""The panels' scores, against those of numerai-tools."""

import numpy as np
import pytest

from crawler.analysis import era_scores
from crawler.analysis.leads import Lead
from crawler.analysis.panel import panel_report
from crawler.analysis.predictions import PredictionPairs
from crawler.files import Recording
from strategies.exposure import neutralized
from tests.support import stamps, vectors

NUMERAI = vectors("numerai_tools")
ERAS = NUMERAI["eras"]
FEATURES, PREDICTIONS, TARGETS = (np.array([era[key] for era in ERAS]) for key in ("features", "predictions", "target"))


def test_a_panels_report_has_numerais_scores():
    """Each era's features and predictions are in the row before its targets."""
    lead, rows = Lead("step", 1), np.arange(len(ERAS))
    pairs = []
    for index in range(TARGETS.shape[1]):
        columns = {name: np.append(FEATURES[:, index, at], 9) for at, name in enumerate("abc")}
        recording = Recording(f"s{index}", stamps(13), np.append(0.5, TARGETS[:, index]), "p", features=columns)
        pairs.append(PredictionPairs(recording, lead, rows + 1, rows, {"mean": PREDICTIONS[:, index]}))
    (scored,) = panel_report("p", pairs, {lead: "1 step"}, np.random.default_rng(0))["targets"]
    for ours, theirs in zip(scored["eras"], ERAS, strict=True):
        assert ours["raw"] == pytest.approx(theirs["spearman"])
        assert ours["corr"]["raw"] == pytest.approx(theirs["corr"])
        assert ours["corr"]["neutralised"] == pytest.approx(theirs["feature_neutral_corr"])
        assert ours["feature_exposure"]["raw"] == pytest.approx(theirs["feature_exposure"])
        assert ours["feature_exposure"]["neutralised"] == pytest.approx(0, abs=1e-8)
    for key in ("sharpe", "max_drawdown"):
        assert scored["numerai"]["raw"][key] == pytest.approx(NUMERAI[key])


def test_returns_keep_their_size():
    ours = [era_scores.numerai_corr(*era, are_returns=True) for era in zip(PREDICTIONS, TARGETS, strict=True)]
    assert ours == pytest.approx([era["corr_with_returns"] for era in ERAS])


@pytest.mark.parametrize("proportion", ["0.5", "1.0"])
def test_neutralizing_is_numerais_but_keeps_the_mean(proportion):
    for era, predictions, features in zip(ERAS, PREDICTIONS, FEATURES, strict=True):
        ours = neutralized(predictions, features, float(proportion))
        assert ours - float(proportion) * predictions.mean() == pytest.approx(era["neutralized"][proportion], abs=1e-9)


def test_constant_predictions_score_zero():
    flat = np.full(30, 0.1)
    assert era_scores.numerai_corr(flat, TARGETS[0]) == era_scores.feature_exposure(flat, FEATURES[0]) == 0
    assert not era_scores.feature_neutral(flat, FEATURES[0]).any()
