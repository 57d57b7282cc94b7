import numpy as np
import pytest

from strategies.delta_coding import BLOCK, compressed, decompress


def restored(code, size):
    words = np.full(size + 1, 7, np.uint32)
    decompress(code.copy(), words)
    assert words[-1] == 7
    return words[:-1]


@pytest.mark.parametrize("seed", range(20))
def test_any_words_come_back(seed):
    rng = np.random.default_rng(seed)
    widths = rng.integers(0, 33, seed).repeat(BLOCK)
    words = (rng.integers(0, 2**widths) + rng.choice([0, 2**31 - 5, 2**32 - 5])).astype(np.uint32)
    assert restored(compressed(words), len(words)).tolist() == words.tolist()


@pytest.mark.parametrize(("noise", "share"), [(0, 0.05), (1, 0.7), (1e6, 1.04)])
def test_a_calm_series_takes_less_room(noise, share):
    words = np.random.default_rng(0).normal(100, noise, 100 * BLOCK).astype(np.float32).view(np.uint32)
    assert len(compressed(words)) < share * len(words)
