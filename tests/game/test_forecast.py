import numpy as np
import pytest

from crawler.errors import InputError
from crawler.game.forecast import Forecast
from crawler.game.grid import Grid
from strategies import Distribution

WHOLE_NUMBERS = Forecast(70, Distribution.normal(100, 10), Grid(1.0))


def test_quantiles_come_in_the_order_of_their_levels():
    levels = np.array([0.95, 0.05, 0.5, 0.95])
    assert WHOLE_NUMBERS.quantiles(levels).tolist() == [116, 84, 100, 116]
    assert levels.tolist() == [0.95, 0.05, 0.5, 0.95]


@pytest.mark.parametrize("levels", [[5, 50, 95], [0.5, -0.1], [np.nan, 0.5], ["high"], [[0.1, 0.9]], None])
def test_levels_outside_0_to_1_are_refused(levels):
    with pytest.raises(InputError, match="from 0 to 1"):
        WHOLE_NUMBERS.quantiles(levels)
