"""The training loop that both networks share."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor, nn

from strategies.network import save_weights
from training.muon import Muon

SHARD = 50_000
SHARDS_IN_MEMORY = 30
PART = 512
"""A batch is worked through in parts of this size, which stay in the processor's cache."""

Examples = Callable[[int, list[int]], list[np.ndarray]]
Loss = Callable[[nn.Module, Sequence[Tensor]], Tensor]


def make_shards(examples: Examples, rows: int, seed: int, folder: Path) -> list[Path]:
    """Files of examples, made on all cores unless they are there already. Their seeds do not depend on the cores."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}-{shard}.npz" for shard in range(math.ceil(rows / SHARD))]
    missing = [(path, shard) for shard, path in enumerate(paths) if not path.exists()]
    Parallel(-1)(delayed(_write_shard)(examples, [seed, shard], path) for path, shard in missing)
    return paths


def _write_shard(examples: Examples, seed: list[int], path: Path) -> None:
    unfinished = path.with_suffix(".part.npz")
    np.savez(unfinished, *examples(SHARD, seed))
    unfinished.rename(path)


def _parts(shards: Sequence[Path]) -> Iterator[list[Tensor]]:
    """For ever: PART rows at a time, shuffled within as many shards as fit in memory."""
    columns: list[Tensor] = []
    while True:
        for group in torch.randperm(len(shards)).tensor_split(math.ceil(len(shards) / SHARDS_IN_MEMORY)):
            for place, shard in enumerate(group.tolist()):
                with np.load(shards[shard]) as stored:
                    arrays = [torch.from_numpy(stored[name]) for name in stored]
                columns = columns or [each.new_empty((SHARD * len(group), *each.shape[1:])) for each in arrays]
                for column, array in zip(columns, arrays, strict=True):
                    column[place * SHARD : (place + 1) * SHARD] = array
            for chosen in torch.randperm(SHARD * len(group)).split(PART)[:-1]:
                yield [column.index_select(0, chosen) for column in columns]


def perceptron(*widths: int) -> nn.Sequential:
    """A multilayer perceptron with ReLU between its layers."""
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def fit(network: nn.Sequential, shards: Sequence[Path], loss: Loss, epochs: float, batch: int) -> None:
    """Train with Muon on the hidden matrices, where it needs far fewer passes than Adam, and Adam on the rest."""
    hidden = [layer.weight for layer in network[:-1:2]]
    others = [parameter for parameter in network.parameters() if all(parameter is not each for each in hidden)]
    optimisers = [
        Muon(hidden, lr=4e-3, weight_decay=0.1),
        torch.optim.AdamW(others, lr=2e-3, weight_decay=0.01),
    ]
    parts, steps = _parts(shards), int(epochs * SHARD * len(shards) / batch)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: min((step + 1) / 50, 1 - step / steps))
        for each in optimisers
    ]
    torch.set_flush_denormal(True)
    started, running, seen = time.monotonic(), 0.0, 0
    for step in range(steps):
        network.zero_grad()
        for part in islice(parts, batch // PART):
            value = loss(network, part)
            (value * (PART / batch)).backward()
            running += (value.item() - running) / min(seen := seen + 1, 2000)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        if (step + 1) % (steps // 10) == 0:
            print(f"step {step + 1} of {steps}: loss {running:.5f}, {time.monotonic() - started:.0f} s", flush=True)


def save(network: nn.Sequential, inputs: np.dtype, path: Path) -> None:
    """Write the network's weights, with the input blocks that it was trained for."""
    save_weights(path, inputs, [parameter.detach().numpy() for parameter in network.parameters()])
