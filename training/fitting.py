"""The training loop that both networks share."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor, nn

from strategies.network import save_weights

SHARD = 50_000

Loss = Callable[[nn.Module, Sequence[Tensor]], Tensor]


def gathered(examples: Callable[[int, list[int]], list[np.ndarray]], rows: int, seed: int) -> list[Tensor]:
    """Columns of examples, made on all cores in shards whose seeds do not depend on the cores."""
    shards = math.ceil(rows / SHARD)
    made = Parallel(-1, return_as="generator")(delayed(examples)(SHARD, [seed, shard]) for shard in range(shards))
    columns: list[np.ndarray] = []
    for shard, parts in enumerate(made):
        columns = columns or [np.empty((shards * SHARD, *part.shape[1:]), part.dtype) for part in parts]
        for column, part in zip(columns, parts, strict=True):
            column[shard * SHARD : (shard + 1) * SHARD] = part
    return [torch.from_numpy(column) for column in columns]


def perceptron(*widths: int) -> nn.Sequential:
    """A multilayer perceptron with ReLU between its layers."""
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def fit(network: nn.Sequential, columns: Sequence[Tensor], loss: Loss, epochs: float, batch: int) -> None:
    """Train with Muon on the hidden matrices, where it needs far fewer passes than Adam, and Adam on the rest."""
    hidden = [layer.weight for layer in network[:-1:2]]
    others = [parameter for parameter in network.parameters() if all(parameter is not each for each in hidden)]
    optimisers = [
        torch.optim.Muon(hidden, lr=4e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=2e-3, weight_decay=0.01),
    ]
    rows = len(columns[0])
    steps = int(epochs * rows / batch)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: min((step + 1) / 50, 1 - step / steps))
        for each in optimisers
    ]
    started, running = time.monotonic(), 0.0
    for step in range(steps):
        chosen = torch.randint(rows, (batch,))
        value = loss(network, [column.index_select(0, chosen) for column in columns])
        network.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        running += (value.item() - running) / min(step + 1, 300)
        if (step + 1) % (steps // 10) == 0:
            print(f"step {step + 1} of {steps}: loss {running:.5f}, {time.monotonic() - started:.0f} s", flush=True)


def save(network: nn.Sequential, inputs: np.dtype, path: Path) -> None:
    """Write the network's weights, with the input blocks that it was trained for."""
    save_weights(path, inputs, [parameter.detach().numpy() for parameter in network.parameters()])
