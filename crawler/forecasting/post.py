"""Runs a group's post-processors in order, timing each and containing its failures."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from crawler.forecasting.member import FaultCallback
from crawler.forecasting.sandbox import Sandbox, Unavailable
from crawler.forecasting.settings import StepSettings
from crawler.game.bounds import confined
from crawler.game.forecast import Forecast
from strategies import CrossSection, Distribution
from strategies.distribution import even_levels, pack, unpack
from strategies.loading import described
from strategies.validity import checked

_FINE = even_levels(500)
_DITHER = (np.arange(len(_FINE)) * (5**0.5 - 1) / 2 % 1 - 0.5) * 0.999


class PostProcessorChain:
    """A group's post-processors, with the calls and time that each has taken."""

    def __init__(
        self,
        steps: Sequence[StepSettings],
        sandbox_for: Callable[[StepSettings], Sandbox],
        on_fault: FaultCallback,
        note: Callable[[str, str, str], None],
    ) -> None:
        self._steps = [(step, sandbox_for(step) if step.is_plugin else None) for step in steps]
        self._on_fault, self._note = on_fault, note
        self.uses_crowd = any((step.found if step.is_plugin else step.found(step.options)).uses_crowd for step in steps)
        self.calls: Counter[str] = Counter()
        self.microseconds: Counter[str] = Counter()

    async def apply(self, section: CrossSection) -> Sequence[Distribution]:
        """The section's distributions after every step. A step that fails is skipped."""
        for step, sandbox in self._steps:
            started = time.perf_counter()  # only reported, so a seed still replays the run
            try:
                distributions = await sandbox.run(_apply, step, section) if sandbox else _apply(step, section)
            except Unavailable:
                continue
            except Exception as error:
                self._on_fault("post_processor_failed", step.name, f"{step.name}: {described(error)}")
                continue
            section = replace(section, distributions=distributions)
            spent = time.perf_counter() - started
            self.calls[step.name] += 1
            self.microseconds[step.name] += round(1e6 * spent)
            self._note("post_processed", f"{1e3 * spent:.2f} ms for {len(distributions)} streams", step.name)
        return section.distributions


def _apply(step: StepSettings, section: CrossSection) -> list[Distribution]:
    return checked(step.found(step.options).apply(section), len(section.series))


def with_distribution(forecast: Forecast, distribution: Distribution, section: CrossSection | None = None) -> Forecast:
    """The forecast with a post-processed distribution, within its bounds.

    Atoms that were moved off the stream's grid could win nothing, so each is shared between its neighbours. Those
    on the bins that the whole section takes stay, though this stream may not have shown them all yet.
    """
    old, values = forecast.distribution, distribution.values
    if np.array_equal(values, old.values) and np.array_equal(distribution.levels, old.levels):
        return forecast
    atoms = values[1:][values[1:] == values[:-1]].tolist()
    is_off_grid = forecast.grid.step and not all(map(forecast.grid.holds, atoms))
    bins = section.scale.bins if is_off_grid and section else None
    if is_off_grid and (bins is None or atoms != bins.tolist()):
        dithered = np.sort(distribution.quantiles(_FINE) + forecast.grid.tick * _DITHER)
        distribution = Distribution(dithered, np.linspace(0, 1, len(dithered)))
    (distribution,) = unpack(*confined(*pack([distribution]), *forecast.bounds))
    return forecast._replace(distribution=distribution)
