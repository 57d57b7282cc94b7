"""Our way of compiling, held to Python's own answers."""

import sys
import tracemalloc

import numpy as np
import pytest

from strategies.compiled import kernel, with_scratch
from strategies.compiler.symbols import SCRATCH_BYTES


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


@kernel
def ramp(size):
    numbers = np.empty(size)
    for index in range(size):
        numbers[index] = index
    return numbers


@kernel
def total_of_ramps(size):
    total = 0.0
    for numbers in [ramp(size), ramp(size + 1)]:
        for number in numbers:
            total += number
    return total


@with_scratch
@kernel
def repeated_totals(size, times, into):
    kept, total = ramp(len(into)), 0.0
    for _ in range(times):
        total += total_of_ramps(size)
    for index in range(len(into)):
        into.ravel()[index] = kept[index]
    return total


def test_scratch_memory_is_reused_but_not_while_it_is_held():
    size, into = SCRATCH_BYTES // 8 // 3, np.zeros(5)
    assert repeated_totals(size, 4, into) == 4 * size**2
    assert into.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("size", [SCRATCH_BYTES // 8 // 2, 2**61 + 1])
def test_scratch_memory_that_runs_out_is_an_error_and_is_given_back(size):
    with pytest.raises(MemoryError, match="scratch"):
        repeated_totals(size, 1, np.zeros(5))
    assert repeated_totals(SCRATCH_BYTES // 8 // 3, 1, np.zeros(5))


def test_nothing_in_scratch_memory_can_outlive_its_kernel():
    def returns_an_array():
        return np.zeros(1)

    def changes_a_list():
        [np.zeros(1)][0] = np.zeros(2)

    for function, reason in ((returns_an_array, "only numbers"), (changes_a_list, "cannot be changed")):
        with pytest.raises(TypeError, match=reason):
            with_scratch(kernel(function))()


def test_calls_leave_reference_counts_as_they_were():
    into = np.zeros(5)
    repeated_totals(1, 1, into), arrays(1)
    before = sys.getrefcount(into), sys.getrefcount(np.ndarray)
    for _ in range(100):
        repeated_totals(1, 1, into), arrays(1)
    assert (sys.getrefcount(into), sys.getrefcount(np.ndarray)) == before
