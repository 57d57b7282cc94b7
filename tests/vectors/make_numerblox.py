"""Writes numerblox.json. It needs numerblox 1.6.1 and, for the penalizer, TensorFlow 2.15."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from numerblox.ensemble import NumeraiEnsemble
from numerblox.neutralizers import FeatureNeutralizer
from numerblox.penalizers import FeaturePenalizer

rng = np.random.default_rng(0)
features = rng.standard_normal((40, 3))
features -= features.mean(0)  # numerblox fits no intercept
scores = features @ [0.8, -0.5, 0.05] + rng.standard_normal(40)
frame = pd.DataFrame(features, columns=list("abc")).assign(score=scores)
members = rng.random((40, 5))
ensemble, era = NumeraiEnsemble(donate_weighted=True), pd.Series([1] * 40)
penalized, _ = FeaturePenalizer(0.1)._reduce_exposure(scores, features + 0.5, 3)
vectors = {
    "features": features,
    "scores": scores,
    "standardized": ensemble._standardize(scores),
    "neutralized": {p: FeatureNeutralizer().neutralize(frame, ["score"], list("abc"), p)["score"] for p in (0.5, 1.0)},
    "penalized": penalized.numpy().ravel(),
    "donate_weights": {count: ensemble._get_donate_weights(count) for count in (2, 3, 5, 8)},
    "members": members,
    "mean": NumeraiEnsemble().transform(members, era).ravel(),
    "donated": ensemble.transform(members, era).ravel(),
}
Path(__file__).with_name("numerblox.json").write_text(json.dumps(vectors, default=lambda each: each.tolist()) + "\n")
