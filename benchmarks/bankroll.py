"""The evidence policy against fixed stop-losses and playing everything, in the whole daemon.

Every stream is a noisy walk. Its one rival is about as good as the crawler, much worse, or an insider who
glimpses the future; and some insiders arrive or leave half way.
"""

from collections import defaultdict

import click
import numpy as np

from crawler.analysis.backtest_run import PLAYER, BacktestRun
from crawler.exchange.embedded.state import Stream
from crawler.exchange.settings import ExchangeSettings
from crawler.files import Recording
from crawler.play.bankroll import Bankroll
from crawler.play.context import Plan
from crawler.play.settings import BankrollSettings
from strategies.distribution import Distribution, even_levels

DELAYS = {70: 2, 910: 16}
NORMAL = Distribution.normal(0, 1).quantiles(even_levels(225))
# For each half of the run: the share of the coming move's variance that the rival knows, and its excess width.
RIVALS = {
    "about equal": ((0, 1.3), (0, 1.3)),
    "much worse": ((0, 2.0), (0, 2.0)),
    "insider": ((0.6, 1), (0.6, 1)),
    "insider leaves": ((0.6, 1), (0, 2.0)),
    "insider arrives": ((0, 2.0), (0.6, 1)),
}
POLICIES = ("evidence", "everything", 5, 20, 80)


def play(kind: str, policy: str | int, rows: int, seed: int) -> float:
    rng = np.random.default_rng(seed)
    values, times = rng.standard_normal(rows + max(DELAYS.values())).cumsum(), 60.0 * np.arange(rows)
    plan = Plan(bankroll=BankrollSettings(policy="evidence" if policy == "evidence" else "everything"), seed=seed)
    run = BacktestRun(
        [Recording("walk.json", times, values[:rows])], plan, ExchangeSettings(rivals=(), delays=tuple(DELAYS))
    )
    run.engine.join("rival", "rival", built_in=True)

    def rival(stream: Stream) -> None:
        row = round(stream.times[-1] / 60)
        known, excess = RIVALS[kind][2 * row >= rows]
        for delay, steps in DELAYS.items():
            move = values[row + steps] - values[row]
            glimpse = known * move + np.sqrt(known * (1 - known) * steps) * rng.standard_normal()
            scenarios = values[row] + glimpse + excess * np.sqrt((1 - known) * steps) * NORMAL
            run.engine.submit("rival", stream.pools[delay].horizon, scenarios)

    run.engine.on_arrival.append(rival)
    if isinstance(policy, int):
        _stop_at(policy, run.crawler.context.bankroll)
    return run.play().balances[PLAYER]


def _stop_at(loss: int, bankroll: Bankroll) -> None:
    """Leave a horizon for good once it has lost this much, as the official crawler does."""
    usual = bankroll.reserve
    bankroll.reserve = lambda horizon, entry, *rest: (
        "stop-loss" if entry.total < -loss else usual(horizon, entry, *rest)
    )


@click.command(help=__doc__)
@click.option("--rows", default=2000, show_default=True)
@click.option("--seeds", default=6, show_default=True)
def main(rows: int, seeds: int) -> None:
    names = [policy if isinstance(policy, str) else f"stop at -{policy}" for policy in POLICIES]
    print("| Rival |", " | ".join(names), "|\n|---" + "|---" * len(names) + "|")
    totals: dict[object, np.ndarray] = defaultdict(lambda: np.zeros(seeds))
    for index, kind in enumerate(RIVALS):
        won = {each: [play(kind, each, rows, 100 * index + seed) for seed in range(seeds)] for each in POLICIES}
        print(f"| {kind} |", " | ".join(f"{np.mean(won[each]):+.0f}" for each in POLICIES), "|", flush=True)
        for policy in POLICIES:
            totals[policy] += won[policy]
    print("| all |", " | ".join(f"{t.mean():+.0f} ± {t.std(ddof=1) / seeds**0.5:.0f}" for t in totals.values()), "|")


if __name__ == "__main__":
    main()
