"""Trains the atoms network: python -m training.atoms. Run it after training.quantiles."""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn

import crawler.forecasting.atoms
from crawler.forecasting.atoms import Atoms
from crawler.forecasting.atoms.candidates import FEATURES, INPUTS, MAX_CANDIDATES
from crawler.forecasting.grid_detection import find_grid
from strategies import Series
from strategies.kde import KernelDensity
from strategies.neural import CrossStreamNetwork
from training.fitting import fit, make_shards, perceptron, save
from training.sampling import game_moments, moments

WEIGHTS = Path(crawler.forecasting.atoms.__file__).with_name("weights.npz")
WIDTHS = (32, 16)
KDE_SHARE = 0.1
"""Some forecasts come from a plainer strategy, since users choose their own."""


def examples(rows: int, seed: list[int]) -> list[np.ndarray]:
    """Each row's candidates' features, how many there are, and which came up (MAX_CANDIDATES for none)."""
    rng = np.random.default_rng(seed)
    features = np.zeros((rows, MAX_CANDIDATES, FEATURES), np.float16)
    counts, winners = np.empty(rows, int), np.empty(rows, int)
    row = 0
    for past, ahead, _, later in moments(rng, {game_moments: 1.0}):
        series, steps = Series("", past.times, past.values, len(past.values)), ahead.astype(int).tolist()
        atoms, tick = Atoms(series.values), find_grid(series.values).tick
        strategy = KernelDensity() if rng.random() < KDE_SHARE else CrossStreamNetwork()
        for forecast, step, outcome in zip(strategy.forecast(series, steps), steps, later, strict=True):
            found = atoms.candidates_for(forecast.values, forecast.levels, tick, step)
            if found and row < rows:
                values = found[0].tolist()
                features[row, : len(values)], counts[row] = found[1], len(values)
                winners[row] = values.index(outcome) if outcome in values else MAX_CANDIDATES
                row += 1
        if row == rows:
            break
    return [features, counts, winners]


def log_loss(network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
    """The cross-entropy of which candidate came up, where "none" has logit 0."""
    features, counts, winners = batch
    logits = network(features.float())[:, :, 0].masked_fill(torch.arange(MAX_CANDIDATES) >= counts[:, None], -1e4)
    return nn.functional.cross_entropy(nn.functional.pad(logits, (0, 1)), winners)


@click.command()
@click.option("--rows", default=800_000, show_default=True)
@click.option("--epochs", default=10.0, show_default=True)
@click.option("--shards", type=click.Path(path_type=Path), required=True, help="A folder to keep the examples in.")
@click.option("--seed", default=1, show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default=WEIGHTS)
def main(rows: int, epochs: float, shards: Path, seed: int, out: Path) -> None:
    torch.manual_seed(seed)
    network = perceptron(FEATURES, *WIDTHS, 1)
    fit(network, make_shards(examples, rows, seed, shards), log_loss, epochs, batch=1024)
    save(network, INPUTS, out)


if __name__ == "__main__":
    main()
