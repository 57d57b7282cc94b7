"""From a stream's past to the network's inputs, and on to quantiles."""

import numpy as np

from strategies.compiled import Floats, kernel, with_scratch
from strategies.distribution import LEVELS
from strategies.network import Network, input_width, run_into
from strategies.neural.features import Description, describe
from strategies.neural.head import OUTPUTS, quantiles_from
from strategies.neural.inputs import CANDIDATES, INPUTS
from strategies.neural.resolution import Past, runs_of
from strategies.neural.view import Rows
from strategies.numerics import copy_into

_INPUTS, _CANDIDATES = input_width(INPUTS), input_width(CANDIDATES)


def described(past: Past, steps: Floats, times: Floats) -> Description:
    """The targets, which lie ascending `steps` points ahead at the given local times. Training learns from these."""
    inputs, candidates = (np.zeros((len(steps), width), np.float32) for width in (_INPUTS, _CANDIDATES))
    frames = np.zeros((len(steps), 2))
    for own, evidence in runs_of(past, steps, times):
        describe(*evidence, (inputs[own], candidates[own], frames[own]))
    return inputs, candidates, frames


def forecast_quantiles(network: Network, past: Past, steps: Floats, times: Floats) -> Floats:
    """[target, level]: what the network makes of the targets that `described` describes."""
    quantiles = np.empty((len(steps), len(LEVELS)))
    for own, evidence in runs_of(past, steps, times):
        _forecast(*evidence, network, quantiles[own])
    return quantiles


@with_scratch
@kernel
def _forecast(
    points: Rows, bins: Rows, older: Floats, older_last: int, holidays: Floats, network: Network, into: Floats
) -> None:
    inputs, candidates = np.zeros((len(into), _INPUTS), np.float32), np.zeros((len(into), _CANDIDATES), np.float32)
    frames, outputs = np.zeros((len(into), 2)), np.empty((len(into), OUTPUTS), np.float32)
    describe(points, bins, older, older_last, holidays, (inputs, candidates, frames))
    run_into(network, inputs, outputs)
    copy_into(quantiles_from(outputs, candidates, frames).ravel(), into.ravel())
