"""A many-to-one LSTM. PyTorch trains it, and a kernel runs it."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from strategies.compiled import Floats, vector_kernel
from strategies.learner import FROM_KEY_LEVELS, KEY_LEVELS, Learner, SiblingOptions
from strategies.windows import EXTRAS

DROPOUT = 0.2
BATCH = 128
MAX_EPOCHS = 40


class Network(NamedTuple):
    """A trained LSTM as plain arrays."""

    gates: Floats
    """The weights of the inputs and the hidden state, then the bias, in PyTorch's order of gates."""
    head: Floats
    """The weights of the embedding, then the bias, for each of KEY_LEVELS."""

    @classmethod
    def of(cls, lstm: Any, head: Any) -> "Network":
        def joined(*parts: Any) -> Floats:
            return np.column_stack([part.detach().numpy() for part in parts])

        gates = joined(lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0 + lstm.bias_hh_l0)
        return cls(np.ascontiguousarray(gates), joined(head.weight, head.bias))

    def embedding(self, features: Floats) -> Floats:
        """The hidden state after the window."""
        return _last_state(self.gates, features, EXTRAS)

    def quantiles(self, embedding: Floats) -> Floats:
        return embedding @ self.head[:, :-1].T + self.head[:, -1]


def sequences(features: Floats, lags: int) -> Floats:
    """The LSTM's input [window, time, input]: each series' value at that lag, and then the extras."""
    values = features[:, :-EXTRAS].reshape(len(features), -1, lags).transpose(0, 2, 1)
    return np.concatenate([values, features[:, None, -EXTRAS:].repeat(lags, 1)], axis=2)


def train_network(
    features: Floats, targets: Floats, lags: int, rng: np.random.Generator, hidden: int = 16, updates: int = 400
) -> Network:
    """An LSTM that is trained on the pinball loss at KEY_LEVELS."""
    import torch

    torch.set_num_threads(1)
    inputs, outcomes = torch.tensor(sequences(features, lags)), torch.tensor(targets[:, None], dtype=torch.float32)
    levels = torch.tensor(KEY_LEVELS, dtype=torch.float32)
    updates = min(updates, MAX_EPOCHS * len(targets) // BATCH + 10)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**32)))
        lstm = torch.nn.LSTM(inputs.shape[2], hidden, batch_first=True)
        head = torch.nn.Linear(hidden, len(levels))
        with torch.no_grad():
            lstm.get_parameter("bias_hh_l0")[hidden : 2 * hidden] += 2  # the forget gate starts open
            head.bias[:] = torch.tensor(np.quantile(targets, KEY_LEVELS))
        optimiser = torch.optim.AdamW([*lstm.parameters(), *head.parameters()], 0.015, weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
        for rows in rng.integers(len(targets), size=(updates, BATCH)):
            embedding = lstm(inputs[rows])[0][:, -1]
            misses = outcomes[rows] - head(torch.nn.functional.dropout(embedding, DROPOUT))
            optimiser.zero_grad()
            torch.maximum(levels * misses, (levels - 1) * misses).mean().backward()
            optimiser.step()
            schedule.step()
    return Network.of(lstm, head)


class Lstm(Learner):
    """A many-to-one LSTM over a stream, and over its siblings if asked."""

    needs: ClassVar = {"torch": "lstm"}

    class Options(SiblingOptions):
        """The options of `lstm`."""

        hidden: int = Field(16, ge=2, le=256, description="The size of its state.")
        updates: int = Field(400, ge=1, le=20_000, description="The most batches in one fit.")

    @classmethod
    def load_kernels(cls) -> None:
        super().load_kernels()
        _last_state(np.zeros((4, 3), np.float32), np.zeros(1, np.float32), 0)

    def train(self, features: Floats, targets: Floats, rng: np.random.Generator) -> Network:
        options = self.options
        return train_network(features, targets, len(options.lags), rng, options.hidden, options.updates)

    def quantiles(self, model: Network, features: Floats) -> Floats:
        return FROM_KEY_LEVELS @ np.sort(model.quantiles(model.embedding(features)))


@vector_kernel
def _last_state(gates: Floats, features: Floats, extras: int) -> Floats:
    """The LSTM's hidden state after one window."""
    hidden = len(gates) // 4
    rows = gates.shape[1] - 1 - hidden - extras
    lags = (len(features) - extras) // rows
    inputs, sums = np.zeros(gates.shape[1], np.float32), np.empty(len(gates))
    cells = np.zeros(hidden)
    for extra in range(extras):
        inputs[rows + extra] = features[rows * lags + extra]
    inputs[-1] = 1
    for lag in range(lags):
        for row in range(rows):
            inputs[row] = features[row * lags + lag]
        for gate in range(len(gates)):
            total = np.float32(0)
            for index in range(len(inputs)):
                total += gates[gate, index] * inputs[index]
            sums[gate] = total
        for unit in range(hidden):
            kept = cells[unit] / (1 + np.exp(-sums[hidden + unit]))
            cells[unit] = kept + np.tanh(sums[2 * hidden + unit]) / (1 + np.exp(-sums[unit]))
            inputs[rows + extras + unit] = np.tanh(cells[unit]) / (1 + np.exp(-sums[3 * hidden + unit]))
    return inputs[rows + extras : -1]
