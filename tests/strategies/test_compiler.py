"""Our way of compiling, held to Python's own answers."""

import tracemalloc

import numpy as np
import pytest

from strategies.compiled import kernel


@kernel
def extremes(first, second, third):
    return min(first, second), max(first, second), min(first, second, third), max(first, second, third)


@kernel
def arrays(size):
    return np.zeros(size), np.zeros((2, size), np.int64), np.full(size, -1), np.full((size, 2), 0.5, np.float32)


@kernel
def last_of_many(size):
    for turn in range(20):
        kept = arrays(size + turn)[1][1]
    return kept


@kernel
def moved(table, source, target):
    table[target] = table[source] + len(table)


@pytest.mark.parametrize("dtype", [np.int16, float])
def test_indices_count_from_either_end(dtype):
    rng, ours = np.random.default_rng(0), np.arange(24).reshape(2, 3, 4).astype(dtype)
    theirs = ours.copy()
    for source, target in rng.integers([-2, -3, -4], [2, 3, 4], (40, 2, 3)).tolist():
        moved(ours, tuple(source), tuple(target))
        moved.function(theirs, tuple(source), tuple(target))
    np.testing.assert_array_equal(ours, theirs)


def test_min_and_max_treat_nan_as_python_does():
    for numbers in np.random.default_rng(0).choice([np.nan, -1.0, 2.0, np.inf], (50, 3)).tolist():
        np.testing.assert_equal(extremes(*numbers), extremes.function(*numbers))


@pytest.mark.parametrize("size", [0, 1, 37])
def test_new_arrays_are_numpys(size):
    for ours, theirs in zip(arrays(size), arrays.function(size), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_an_error_in_an_inner_kernel_reaches_python():
    with pytest.raises(ValueError, match="negative dimensions"):
        last_of_many(-1)


def test_arrays_are_freed_when_nothing_refers_to_them():
    last_of_many(1)
    tracemalloc.start()
    try:
        kept = last_of_many(100_000)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held == pytest.approx(2 * kept.nbytes, rel=0.05)
