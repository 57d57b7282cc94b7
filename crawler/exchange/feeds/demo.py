"""Streams that need no setting up: real data sets, a die, a coin and a three-body system."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from crawler.exchange.feeds.feed import Feed, SampledFeed
from crawler.exchange.feeds.machine import MachineFeed
from crawler.exchange.feeds.settings import FeedSettings, Metric
from crawler.exchange.settings import Demo
from crawler.runtime.clock import Clock
from strategies.compiled import Floats

BACKFILL_POINTS = 300
MACHINE_METRICS: tuple[Metric, ...] = ("cpu_percent", "memory_megabytes", "load")


def demo_feeds(wanted: Iterable[Demo], clock: Clock, rng: np.random.Generator) -> list[Feed]:
    feeds: list[Feed] = []
    if "machine" in wanted:
        for metric in MACHINE_METRICS:
            feeds.append(MachineFeed(FeedSettings(name=f"machine_{metric}", machine=metric, every=5, group="machine")))
    if "datasets" in wanted:
        feeds += [DatasetFeed(name, values, clock) for name, values in _datasets().items()]
    if "simulations" in wanted:
        feeds += [RandomFeed("die.json", range(1, 7), rng), RandomFeed("coin.json", (-0.5, 0.5), rng)]
        feeds.append(ThreeBodyFeed(rng))
    return feeds


class DatasetFeed(SampledFeed):
    """A feed that loops over a data set. The row follows from the time, so a restart resumes."""

    every = 30.0

    def __init__(self, name: str, values: Floats, clock: Clock) -> None:
        self.label, self._values, self._clock = name, values, clock
        self._started = clock.now()

    def _row(self) -> int:
        # Counting from the start keeps a reading that is a little late from skipping a row.
        return int(self._started // self.every) + round((self._clock.now() - self._started) / self.every)

    def earlier_values(self) -> dict[str, Floats]:
        rows = np.arange(-min(BACKFILL_POINTS, len(self._values) // 2), 0) + self._row()
        return {self.label: self._values.take(rows % len(self._values))}

    async def read(self) -> dict[str, float]:
        return {self.label: float(self._values[self._row() % len(self._values)])}


class RandomFeed(SampledFeed):
    """A feed of independent draws from equally likely values, such as a die's faces."""

    every = 10.0

    def __init__(self, name: str, faces: Iterable[float], rng: np.random.Generator) -> None:
        self.label, self._faces, self._rng = name, np.array(list(faces), float), rng

    def earlier_values(self) -> dict[str, Floats]:
        return {self.label: self._rng.choice(self._faces, BACKFILL_POINTS)}

    async def read(self) -> dict[str, float]:
        return {self.label: float(self._rng.choice(self._faces))}


class ThreeBodyFeed(SampledFeed):
    """A feed of the noisy position of one of three masses under softened gravity. A weak spring keeps them near."""

    label = "three_body"
    every = 10.0

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._positions = rng.standard_normal((3, 3))
        self._velocities = 0.3 * rng.standard_normal((3, 3))

    @property
    def names(self) -> list[str]:
        return [f"three_body_{axis}.json" for axis in "xyz"]

    def earlier_values(self) -> dict[str, Floats]:
        return self._named(np.array([self._advance() for _ in range(BACKFILL_POINTS)]).T)

    async def read(self) -> dict[str, float]:
        return self._named(self._advance().tolist())

    def _advance(self, steps: int = 5, tick: float = 0.02) -> Floats:
        for _ in range(steps):
            apart = self._positions[None] - self._positions[:, None]
            pull = apart / ((apart**2).sum(axis=2, keepdims=True) + 0.1) ** 1.5
            self._velocities += tick * (pull.sum(axis=1) - 0.05 * self._positions)
            self._positions += tick * self._velocities
        return self._positions[0] + 0.02 * self._rng.standard_normal(3)

    def _named(self, coordinates: Iterable) -> dict:
        return dict(zip(self.names, coordinates, strict=True))


def _datasets() -> dict[str, Floats]:
    """Statsmodels' data sets, read from its files: its loaders would bring 100 MB of libraries into the daemon."""
    spec = importlib.util.find_spec("statsmodels")
    assert spec is not None
    folder = Path(str(spec.origin)).parent / "datasets"
    co2, elnino, sunspots = (
        np.genfromtxt(folder / name / f"{name}.csv", delimiter=",", skip_header=1)[:, 1:].ravel()
        for name in ("co2", "elnino", "sunspots")
    )
    return {
        "mauna_loa_co2.json": co2[~np.isnan(co2)],
        "pacific_sea_temperature.json": elnino,
        "sunspots.json": sunspots,
    }
