import numpy as np
import pytest

from crawler.forecasting.pipeline import FALLBACK
from tests.support import pipeline, stamps

BODIES = {"abstains": "return []", "crashes": "raise RuntimeError", "is_invalid": "return [Distribution.point('nan')]"}


def scores(folder, body, others):
    text = "from strategies import *\nclass Mine(Strategy):\n  def forecast(self, series, steps): "
    (folder / "mine.py").write_text(text + body)
    mine = {"strategy": str(folder / "mine.py"), "isolate": False}
    stream, values = pipeline([mine, *others], [70], faults=[]), np.random.default_rng(0).normal(size=60)
    for end in range(1, 61):
        stream.observe(stamps(end), values[:end])
        assert np.isfinite(stream.forecast()[0].median)
    return {name: (weight, crps) for _, name, weight, crps in stream.member_scores()}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
@pytest.mark.parametrize(("others", "credited"), [([], FALLBACK), (["kde"], "kde")])
def test_a_member_that_gives_no_forecast_has_no_score_and_no_weight(tmp_path, body, others, credited):
    found = scores(tmp_path, body, others)
    np.testing.assert_equal(found["mine"], (0, np.nan))
    assert found[credited][0] == 1
