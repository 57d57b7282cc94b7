"""Writes numerai_tools.json. It needs numerai-tools 0.7.2, which has no drawdown: that is taken with pandas."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from numerai_tools import scoring

rng = np.random.default_rng(0)
eras = []
for _ in range(12):
    features = pd.DataFrame(rng.integers(5, size=(30, 3)) / 4, columns=list("abc"))
    predictions = (features @ [0.4, -0.2, 0] + 0.2 * rng.standard_normal(30)).round(2).rename("p")
    target = pd.Series(rng.choice(5, 30, p=[0.05, 0.2, 0.5, 0.2, 0.05]) / 4, name="target")
    frame = predictions.to_frame()
    eras.append(
        {
            "features": features.to_numpy(),
            "predictions": predictions,
            "target": target,
            "corr": scoring.numerai_corr(frame, target)["p"],
            "corr_with_returns": scoring.numerai_corr(frame, target, target_pow15=False)["p"],
            "spearman": scoring.spearman_correlation(target, predictions),
            "feature_neutral_corr": scoring.feature_neutral_corr(frame, features, target)["p"],
            "feature_exposure": scoring.max_feature_correlation(predictions, features)[1],
            "neutralized": {p: scoring.neutralize(frame, features, p)["p"].round(12) for p in (0.5, 1.0)},
        }
    )
scores = pd.Series([era["corr"] for era in eras])
drawdown = (scores.cumsum().cummax() - scores.cumsum()).max()
vectors = {"eras": eras, "sharpe": scoring.sharpe_ratio(scores), "max_drawdown": drawdown}
Path(__file__).with_name("numerai_tools.json").write_text(json.dumps(vectors, default=lambda x: x.tolist()) + "\n")
