"""Who is paid what when a value arrives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crawler.game import rules
from strategies.compiled import Floats, Integers


@dataclass(slots=True)
class Settlement:
    """The payments for one arrival, for a budget of 1. A player's payment is its skill plus the subsidy."""

    skill: Floats
    subsidy: float
    winners: int
    window: float | None


def settle(
    game: rules.Rules,
    pool: Floats,
    truth: float,
    rng: np.random.Generator,
    windows: Sequence[float] = rules.CLASSIC_WINDOWS,
) -> Settlement | None:
    """Settle one arrival against `pool[player, scenario]`. Nothing happens with fewer than two players."""
    players, scenarios = pool.shape
    if players < 2:
        return None
    window = None
    if game == "classic":
        winning, window = _classic_winners(pool.ravel(), truth, windows)
    else:
        winning = _nearest_winners(pool.ravel(), truth, rules.NEAREST_WINNERS_PER_PLAYER * players, rng)
    held = np.bincount(winning // scenarios, minlength=players)
    skill = held * (players / len(winning)) - 1 if len(winning) else np.zeros(players)
    return Settlement(skill, rules.subsidy(game, players), len(winning), window)


def _classic_winners(pool: Floats, truth: float, windows: Sequence[float]) -> tuple[Integers, float]:
    """The lowest scenarios in the first window, reaching up from the truth, that holds any."""
    above = np.flatnonzero((pool >= truth) & (pool <= truth + windows[-1] / 2))
    for window in windows:
        inside = above[pool[above] <= truth + window / 2]
        if len(inside):
            break
    return inside[np.argsort(pool[inside], kind="stable")[: rules.CLASSIC_MAX_WINNERS]], window


def _nearest_winners(pool: Floats, truth: float, winners: int, rng: np.random.Generator) -> Integers:
    """The scenarios nearest to the truth, with ties broken at random."""
    gaps = pool - truth
    middle = len(gaps) // 2
    scale = abs(truth) + np.partition(np.abs(gaps), middle)[middle]
    # The tiny floor breaks the tie when the truth and most of the pool are exactly zero.
    gaps += (rules.NEAREST_NOISE * scale + 1e-300) * rng.standard_normal(len(gaps))
    return np.abs(gaps).argpartition(min(winners, len(gaps)) - 1)[:winners]


def classic_noise_scale(scenarios: Floats) -> float:
    """The deviation of the noise that a classic exchange adds to a submission."""
    sizes = np.abs(scenarios)
    largest = sizes.max()
    if largest <= 1000:
        return rules.CLASSIC_NOISE
    return rules.CLASSIC_NOISE * max(abs(scenarios[sizes > largest / 10].mean()) / 1000, 1.0)


def with_classic_noise(scenarios: Floats, rng: np.random.Generator) -> Floats:
    """The scenarios as a classic exchange stores them, with its noise added."""
    draws = rng.standard_normal(2 * len(scenarios) + 50)  # 92% are kept, so there are always enough
    return scenarios + classic_noise_scale(scenarios) * draws[np.abs(draws) > 0.1][: len(scenarios)]
