"""A plugin that fails now and then."""

import math

from strategies import Distribution, Strategy


class Flaky(Strategy):
    """The simulation's plugin, whose worker is made to fail."""

    def forecast(self, series, steps):
        mood = series.count % 41
        if mood == 20:
            raise KeyError("flaky")
        if mood == 35:
            return "nonsense"
        return [Distribution.normal(math.nan if mood == 9 else series.values[-1], 2)] * len(steps)
