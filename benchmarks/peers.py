"""The published forecasters that the crawler is measured against. They need the `peers` extra.

Each yields, for every row from `first` on, an array [delay, scenario] made from the rows so far.
"""

import functools
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, ndtri

from crawler.exchange.embedded.official import official_scenarios
from crawler.game.rules import DELAYS, SCENARIOS
from strategies.calendars import LATENCY
from strategies.compiled import Floats
from strategies.distribution import even_levels

LEVELS = even_levels(SCENARIOS)
CHRONOS_CONTEXT, CHRONOS_MAX_CONTEXT = 500, 8192
GARCH_REFIT = 250

Peer = Callable[[Floats, Floats, int], Iterator[Floats]]


def playing_rows(times: Floats, delay: int) -> np.ndarray:
    """For each row, the row whose submission is live when it arrives; -1 for none."""
    return np.searchsorted(times, times - delay - LATENCY, side="right") - 1


def typical_steps(times: Floats) -> list[int]:
    """Peers forecast steps, so each delay gets the median count of the history; 200 at most."""
    steps = []
    for delay in DELAYS:
        rows = playing_rows(times, delay)
        ahead = np.flatnonzero(rows >= 0) - rows[rows >= 0]
        steps.append(int(min(np.median(ahead), 200)) if len(ahead) else 200)
    return steps


@functools.cache
def chronos_model():
    import torch
    from chronos import BaseChronosPipeline

    torch.set_num_threads(1)
    # Whichever is quicker here: without the instructions for it, bfloat16 is many times slower.
    dtype = torch.bfloat16 if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else torch.float32
    return BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu", dtype=dtype)


def chronos_path(values: Floats, steps: int, levels: Floats) -> Floats:
    """Chronos-2's quantiles [step, level] at its longest context."""
    model = chronos_model()
    (answer,) = model.predict([np.float32(values[-CHRONOS_MAX_CONTEXT:] - values[-1])], prediction_length=int(steps))
    rows = [model.quantiles.index(round(level, 2)) for level in levels]
    return values[-1] + np.sort(answer[0].double().numpy()[rows].T, axis=1)


def chronos(times: Floats, values: Floats, first: int) -> Iterator[Floats]:
    """Chronos-2. Its quantiles are joined, and extended, by straight lines against normal scores."""
    model, columns = chronos_model(), np.array(typical_steps(times[:first])) - 1
    rows = range(first, len(values))
    # Centred, since 32 bits would blur a small move on a large level.
    pasts = [np.float32(values[: row + 1][-CHRONOS_CONTEXT:] - values[row]) for row in rows]
    answers = model.predict(pasts, prediction_length=int(columns.max()) + 1, batch_size=32)
    for row, answer in zip(rows, answers, strict=True):
        quantiles = np.sort(answer[0].double().numpy()[:, columns], axis=0)
        yield values[row] + make_interp_spline(ndtri(model.quantiles), quantiles, k=1)(ndtri(LEVELS)).T


def laplace(times: Floats, values: Floats, first: int) -> Iterator[Floats]:
    """The general forecaster of `skaters`, by the exchange's author."""
    import skaters

    steps, state = typical_steps(times[:first]), None
    skater = skaters.laplace(k=max(steps))
    for row, value in enumerate(values.tolist()):
        distributions, state = skater(value, state)
        if row >= first:
            yield np.array([_skaters_quantiles(distributions[step - 1]) for step in steps])


def _skaters_quantiles(distribution) -> Floats:
    """Its own `quantile` is too slow for all 225, so it gives the tails and a table of the CDF gives the rest."""
    weights, means, deviations = np.transpose(getattr(distribution, "body", distribution).components)
    deviations = deviations.clip(1e-12)
    table = np.unique(means + np.outer(np.linspace(-5, 5, 41), deviations))
    quantiles = np.interp(LEVELS, np.average(ndtr((table[:, None] - means) / deviations), 1, weights), table)
    if hasattr(distribution, "body"):
        for rank in range(-4, 4):
            quantiles[rank] = distribution.quantile(LEVELS[rank])
    return np.sort(quantiles)


def garch(times: Floats, values: Floats, first: int) -> Iterator[Floats]:
    """AR(1)-GARCH(1,1) with Student's t on the changes, simulated forward by `arch`."""
    from arch import arch_model
    from arch.univariate import StudentsT

    columns, rng = np.array(typical_steps(times[:first])) - 1, np.random.default_rng(0)
    unit = np.diff(values[:first]).std() or 1.0
    # The trace of noise lets it fit a stream that has not moved.
    changes = np.diff(values) / unit + rng.normal(0, 1e-6, len(values) - 1)
    for start in range(first, len(values), GARCH_REFIT):
        model = arch_model(changes[: start + GARCH_REFIT - 1], mean="AR", lags=1, rescale=False)
        model.distribution = StudentsT(seed=rng)
        with warnings.catch_warnings(action="ignore"):
            fitted = model.fit(last_obs=start, disp="off", show_warning=False)
            paths = fitted.forecast(horizon=columns.max() + 1, start=start - 1, method="simulation", simulations=900)
        for row, simulated in enumerate(paths.simulations.values, start):
            yield values[row] + unit * np.quantile(simulated.cumsum(axis=1)[:, columns], LEVELS, axis=0).T


def official(times: Floats, values: Floats, first: int) -> Iterator[Floats]:
    """The sampler of `MicroCrawler`."""
    for end in range(first + 1, len(values) + 1):
        yield np.array([official_scenarios("s.json", times[:end], values[:end], delay, SCENARIOS) for delay in DELAYS])


def sponsor(times: Floats, values: Floats, first: int) -> Iterator[Floats]:
    """The original back end's baseline, renewed at every row."""
    from rediz.samplers import exponential_bootstrap

    for end in range(first + 1, len(values) + 1):
        yield np.tile(exponential_bootstrap(values[:end][:-227:-1].tolist(), 0.005, SCENARIOS), (len(DELAYS), 1))


PEERS: dict[str, Peer] = {peer.__name__: peer for peer in (chronos, laplace, official, garch, sponsor)}
