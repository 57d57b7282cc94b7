"""Trains the `neural` strategy: python -m training.quantiles"""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn

import strategies.neural
from strategies.network import block_widths, input_width
from strategies.neural import head
from strategies.neural.curves import CURVES, INNER_LEVELS
from strategies.neural.experts import EXPERTS
from strategies.neural.inference import described
from strategies.neural.inputs import CANDIDATES, INPUTS
from training.fitting import fit, make_shards, perceptron, save
from training.sampling import moments

WEIGHTS = Path(strategies.neural.__file__).with_name("weights.npz")
WIDTHS = (320, 224, 224)
SOFTNESS = 12.0
"""Errors count in full up to about this many units, and logarithmically beyond."""
_LEVELS, _SHAPE, _ZONES = (torch.tensor(array, dtype=torch.float32) for array in (INNER_LEVELS, head.SHAPE, head.ZONES))
# The CRPS's weights, and a little more in the tails so that they are learned too.
_EMPHASIS = torch.tensor(np.gradient(INNER_LEVELS) + 0.012, dtype=torch.float32)


def examples(rows: int, seed: list[int]) -> list[np.ndarray]:
    """Inputs, candidates and outcomes, the last two in each row's own frame."""
    columns = [np.empty((rows, *shape), np.float16) for shape in ([input_width(INPUTS)], [input_width(CANDIDATES)], [])]
    filled = 0
    for past, steps, times, outcomes in moments(np.random.default_rng(seed)):
        inputs, candidates, frames = described(past, steps, times)
        kept = np.flatnonzero(frames[:, 1] > 0)[: rows - filled]
        assert np.isfinite(frames).all()
        scaled = ((outcomes[kept] - frames[kept, 0]) / frames[kept, 1]).clip(-1e4, 1e4)
        for column, part in zip(columns, (inputs[kept], candidates[kept], scaled), strict=True):
            torch.from_numpy(column[filled : filled + len(kept)]).copy_(torch.from_numpy(part))
        filled += len(kept)
        if filled == rows:
            break
    return columns


def quantiles(outputs: Tensor, candidates: Tensor) -> Tensor:
    """`strategies.neural.head`, differentiable and before sorting."""
    widths = block_widths(CANDIDATES)
    own = dict(zip(widths, candidates.split(list(widths.values()), dim=1), strict=True))
    cuts = (head.FIRST_PENALTY, head.FIRST_OFFSET, head.FIRST_SHAPE, head.OUTPUTS - 1, head.OUTPUTS)
    logits, penalties, shares, shape, width = outputs.split(np.diff([0, *cuts]).tolist(), dim=1)
    penalty = ((head.USUAL_PENALTY + penalties)[:, :, None] * own["scores"].unflatten(1, (-1, EXPERTS))).sum(1)
    priors = 1e4 * (own["active"] - 1) - nn.functional.pad(penalty, (0, CURVES))
    weights = (logits.unflatten(1, (3, -1)) + priors[:, None]).softmax(dim=2)
    of_experts, of_curves = weights.split([EXPERTS, CURVES], dim=2)
    blends = (of_experts * own["forecasts"][:, None]).sum(2, keepdim=True)
    blends = blends + of_curves @ own["curves"].unflatten(1, (CURVES, -1))
    offset = (shares * own["offsets"]).sum(1, keepdim=True)
    return (blends * _ZONES).sum(dim=1) + offset + width.clamp(max=head.MAX_LOG_WIDTH).exp() * (_SHAPE + shape)


def pinball(network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
    """The mean quantile loss."""
    inputs, candidates, outcomes = (column.float() for column in batch)
    predicted = quantiles(network(inputs), candidates)
    # A monotone transformation of both sides leaves the best quantiles the same.
    misses = SOFTNESS * (_softened(outcomes)[:, None] - _softened(predicted))
    return ((misses * _LEVELS - misses.clamp(max=0)) @ _EMPHASIS).mean()


def _softened(values: Tensor) -> Tensor:
    return (values / SOFTNESS).asinh()


@click.command()
@click.option("--rows", default=12_000_000, show_default=True, help="Each takes 3.2 kB of disk.")
@click.option("--epochs", default=3.0, show_default=True)
@click.option("--shards", type=click.Path(path_type=Path), required=True, help="A folder to keep the examples in.")
@click.option("--seed", default=0, show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default=WEIGHTS)
def main(rows: int, epochs: float, shards: Path, seed: int, out: Path) -> None:
    torch.manual_seed(seed)
    network = perceptron(input_width(INPUTS), *WIDTHS, head.OUTPUTS)
    with torch.no_grad():
        network[-1].weight.mul_(0.1)
    fit(network, make_shards(examples, rows, seed, shards), pinball, epochs, batch=4096)
    save(network, INPUTS, out)


if __name__ == "__main__":
    main()
