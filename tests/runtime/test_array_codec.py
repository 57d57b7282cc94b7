import numpy as np
import pytest

from crawler.runtime.array_codec import decode, encode


@pytest.mark.parametrize("dtype", [np.float32, float, np.int32])
@pytest.mark.parametrize("shape", [(0,), (255,), (3, 100), (5000,)])
def test_any_bits_come_back(dtype, shape):
    bits = np.random.default_rng(0).bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    first, second = decode(*encode({"arrays": [np.frombuffer(bits, dtype).reshape(shape)] * 2}))["arrays"]
    assert (first.tobytes(), second.tobytes(), second.dtype, second.shape) == (bits, bits, dtype, shape)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_long_series_is_stored_in_less_room(dtype):
    values = np.random.default_rng(0).normal(100, 3, 10_000).astype(dtype)
    assert len(encode({"values": values})[1]) < 0.85 * values.nbytes
