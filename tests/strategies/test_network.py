import numpy as np
import pytest

from strategies.network import load_network, packed_network, run, save_weights

INPUTS = np.dtype([("level", "f4"), ("lags", "f4", 3)])


@pytest.mark.parametrize("rows", [1, 3, 4, 9])
def test_a_network_matches_numpy(rows):
    rng = np.random.default_rng(0)
    inputs, weights, biases = (rng.standard_normal(shape, np.float32) for shape in ((rows, 37), (5, 37), 5))
    inputs[rng.random(inputs.shape) < 0.6] = 0
    later, later_biases = rng.standard_normal((19, 5), np.float32), rng.standard_normal(19, np.float32)
    outputs = run(packed_network([weights, biases, later, later_biases]), inputs)
    assert outputs == pytest.approx((inputs @ weights.T + biases).clip(0) @ later.T + later_biases, abs=2e-3)


@pytest.fixture
def weights(tmp_path):
    save_weights(tmp_path / "weights.npz", INPUTS, [np.array([[1.0, 2, 3, 4]]), np.array([0.5])])
    return str(tmp_path / "weights.npz")


def test_blocks_reach_the_network_in_their_declared_order(weights):
    blocks = np.zeros(1, INPUTS)
    blocks["lags"], blocks["level"] = [10, 0, 1], 100
    rows = blocks.view(np.float32).reshape(1, -1)
    assert run(load_network("strategies", INPUTS, weights), rows).item() == pytest.approx(124.5, abs=0.01)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([("level", "f4"), ("lags", "f4", 4)], "'lags' of width 3 .* 'lags' of width 4"),
        ([("lags", "f4", 3), ("level", "f4")], "'level' of width 1 .* 'lags' of width 3"),
        ([("level", "f4")], "'lags' of width 3 .* no block"),
        ([*INPUTS.descr, ("trend", "f4")], "no block .* 'trend'"),
    ],
)
def test_weights_for_other_inputs_are_refused(weights, blocks, message):
    with pytest.raises(ValueError, match=message):
        load_network("strategies", np.dtype(blocks), weights)
