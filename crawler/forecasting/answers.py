"""Collects what the members answered for their own steps, and arranges it by target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crawler.forecasting.targets import FIRST, SECOND
from strategies.compiled import Floats, Integers, kernel
from strategies.distribution import Packed
from strategies.knots import append_knots, is_valid, mix


class Question(NamedTuple):
    """The steps that one member is asked for."""

    member: int
    steps: list[int]
    cells: Integers
    """For each step, its index among the plan's steps times the number of members, plus the member."""

    @classmethod
    def of(cls, member: int, members: int, steps: Integers, wanted: np.ndarray) -> "Question":
        """The question for those of the plan's `steps` that are `wanted`."""
        columns = wanted.nonzero()[0]
        return cls(member, steps[columns].tolist(), columns * members + member)


Answer = tuple[Floats, Floats, Integers, Integers]
"""A member's packed distributions, and the cells of its question."""
_NO_ANSWER: Answer = np.empty(0), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64)


def by_target(answers: Sequence[Answer], table: Integers, steps: int, members: int) -> tuple[Packed, Integers, int]:
    """A part for each target and member, empty where there is no answer; the targets that have none at all;
    and a member whose knots are invalid, or -1.
    """
    if len(answers) == 1:
        return _arranged(*answers[0], table, steps, members)
    values, levels, edges, cells = (np.concatenate(own) for own in zip(*answers or [_NO_ANSWER], strict=True))
    return _arranged(values, levels, edges, cells, table, steps, members)


@kernel
def _arranged(
    values: Floats, levels: Floats, edges: Integers, cells: Integers, table: Integers, steps: int, members: int
) -> tuple[Packed, Integers, int]:
    """`by_target` for answers that lie end to end, so that the edges of each start again from 0."""
    spans = np.zeros((steps * members, 2), np.int64)
    edge = start = 0
    for cell in cells:
        # Every answer has some knots, so the edges fall only where the next one begins.
        edge += edges[edge + 1] < edges[edge]
        end = start + edges[edge + 1] - edges[edge]
        if end > start and not is_valid(values[start:end], levels[start:end]):
            return (values, levels, edges), cells, cell % members
        spans[cell, 0], spans[cell, 1] = start, end
        edge, start = edge + 1, end
    room = 0
    for row in table:
        for member in range(members):
            for column in (row[FIRST], row[SECOND]):
                room += spans[column * members + member, 1] - spans[column * members + member, 0]
    new_values, new_levels = np.empty(2 * room), np.empty(2 * room)
    new_edges, missing = np.zeros(len(table) * members + 1, np.int64), np.empty(len(table), np.int64)
    size = missed = 0
    for target in range(len(table)):
        for member in range(members):
            first, second = table[target, FIRST] * members + member, table[target, SECOND] * members + member
            start, end, other, other_end = spans[first, 0], spans[first, 1], spans[second, 0], spans[second, 1]
            if end > start and other_end > other:
                stop = append_knots(new_values, new_levels, size, values[start:end], levels[start:end])
                if first != second:
                    both = append_knots(new_values, new_levels, stop, values[other:other_end], levels[other:other_end])
                    halves = np.empty(3, np.int64)
                    halves[0], halves[1], halves[2] = size, stop, both
                    mixed_values, mixed_levels = mix(new_values, new_levels, halves, np.full(2, 1.0))
                    stop = append_knots(new_values, new_levels, size, mixed_values, mixed_levels)
                size = stop
            new_edges[target * members + member + 1] = size
        if size == new_edges[target * members]:
            missing[missed] = target
            missed += 1
    return (new_values[:size], new_levels[:size], new_edges), missing[:missed], -1
