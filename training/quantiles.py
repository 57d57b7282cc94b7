"""Trains the `neural` strategy: python -m training.quantiles"""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn

import strategies.neural
from strategies.neural import INPUTS, CrossStreamNetwork
from strategies.neural.curves import CURVES, INNER_LEVELS
from strategies.neural.experts import EXPERTS
from strategies.neural.features import FEATURES
from strategies.neural.head import CANDIDATES, OUTPUTS, SHAPE, ZONES
from training.fitting import fit, gathered, perceptron, save
from training.lessons import lessons

WEIGHTS = Path(strategies.neural.__file__).with_name("weights.npz")
WIDTHS = (320, 224, 224)
SOFTNESS = 12.0
"""Errors count in full up to about this many units, and logarithmically beyond."""

_LEVELS, _SHAPE, _ZONES = (torch.tensor(array, dtype=torch.float32) for array in (INNER_LEVELS, SHAPE, ZONES))
# The CRPS's weights, and a little more in the tails so that they are learned too.
_EMPHASIS = torch.tensor(np.gradient(INNER_LEVELS) + 0.012, dtype=torch.float32)


def examples(rows: int, seed: list[int]) -> list[np.ndarray]:
    """Features, experts, curves and outcomes, the last three in each row's own frame."""
    shapes = [(FEATURES,), (EXPERTS,), (CURVES, len(INNER_LEVELS)), ()]
    columns = [np.empty((rows, *shape), np.float16) for shape in shapes]
    drawn = lessons(np.random.default_rng(seed))
    described = ((CrossStreamNetwork().describe(series, steps), later) for series, steps, later in drawn)
    usable = ((inputs, later) for inputs, later in described if inputs is not None)
    for index, ((*inputs, frames), later) in enumerate(islice(usable, rows // 4)):
        outcomes = ((later - frames[:, 0]) / frames[:, 1]).clip(-1e4, 1e4)
        for column, part in zip(columns, (*inputs, outcomes), strict=True):
            column[4 * index : 4 * index + 4] = part
    return columns


def quantiles(outputs: Tensor, locations: Tensor, curves: Tensor) -> Tensor:
    """`strategies.neural.head`, differentiable and before sorting."""
    weights = outputs[:, : 3 * CANDIDATES].reshape(-1, 3, CANDIDATES).softmax(dim=2)
    blends = (weights[:, :, :EXPERTS] * locations[:, None]).sum(2, keepdim=True) + weights[:, :, EXPERTS:] @ curves
    shape = outputs[:, -1:].clamp(max=5).exp() * (_SHAPE + outputs[:, 3 * CANDIDATES : -1])
    return (blends * _ZONES).sum(dim=1) + shape


def pinball(network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
    features, locations, curves, outcomes = batch
    with torch.autocast("cpu", torch.bfloat16):
        outputs = network(features.bfloat16())
    predicted = quantiles(outputs.float(), locations.float(), curves.float())
    # A monotone transformation of both sides leaves the best quantiles the same.
    misses = SOFTNESS * (_softened(outcomes.float())[:, None] - _softened(predicted))
    return ((misses * _LEVELS - misses.clamp(max=0)) @ _EMPHASIS).mean()


def _softened(values: Tensor) -> Tensor:
    return values.sign() * (values.abs() / SOFTNESS).log1p()


@click.command()
@click.option("--rows", default=10_000_000, show_default=True, help="Each takes 1.3 kB of memory.")
@click.option("--epochs", default=6.0, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default=WEIGHTS)
def main(rows: int, epochs: float, seed: int, out: Path) -> None:
    torch.manual_seed(seed)
    network = perceptron(FEATURES, *WIDTHS, OUTPUTS)
    with torch.no_grad():
        network[-1].weight.mul_(0.1)
    fit(network, gathered(examples, rows, seed), pinball, epochs, batch=4096)
    save(network, INPUTS, out)


if __name__ == "__main__":
    main()
