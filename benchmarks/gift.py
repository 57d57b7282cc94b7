"""Fourteen rows of the GIFT-Eval leaderboard, beside the figures that it publishes (gift_published.csv).

FOLDER holds a .npz file for each data set: its series end to end in `values`, their `lengths`, and the `start` and
`every` of their times in seconds.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.long import DECILES
from crawler import Forecaster

PUBLISHED = Path(__file__).with_name("gift_published.csv")


def weighted_quantile_loss(path: Path, steps: int, windows: int) -> float:
    """GIFT-Eval's CRPS over the last `windows` windows of each series, each forecast from all that precedes it."""
    stored, losses, sizes = np.load(path), [], []
    for values in np.split(stored["values"].astype(float), stored["lengths"].cumsum()[:-1]):
        times = stored["start"] + stored["every"] * np.arange(len(values), dtype=float)
        forecaster, start = Forecaster(steps=steps), 0
        for end in range(len(values) - windows * steps, len(values), steps):
            forecaster.update(values[start:end], times[start:end])
            outcomes, start = values[end : end + steps], end
            misses = outcomes[:, None] - [each.quantiles(DECILES) for each in forecaster.forecast()]
            losses.append(2 * (misses * (DECILES - (misses < 0))).mean(axis=1).sum())
            sizes.append(np.abs(outcomes).sum())
    return sum(losses) / sum(sizes)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False, exists=True))
def main(folder: Path) -> None:
    published = pd.read_csv(PUBLISHED, index_col=["data", "term", "steps", "windows"])
    with threadpool_limits(1):
        ours = [weighted_quantile_loss(folder / f"{data}.npz", *sizes) for data, _, *sizes in published.index]
    ratios = published.rdiv(ours, axis=0)
    print(ratios.assign(ours=ours).round(4).to_string(), end="\n\n")
    print("Geometric means of our CRPS over theirs:", np.exp(np.log(ratios).mean()).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
