"""Chooses the members of each target's pool, and so the steps that each member is asked for."""

from weakref import WeakValueDictionary

import numpy as np

from crawler.forecasting.answers import Question
from crawler.forecasting.ensemble import LEFT_OUT, POOLED
from crawler.forecasting.targets import FIRST, IS_TRACKED, SECOND, TRACK
from strategies.compiled import Floats, Integers, kernel

MIN_WEIGHT = 0.06
"""A member with less than this share of the heaviest one's weight is left out of the pool, but still scored."""


class Selection:
    """The members' roles at each target of a plan's table, and the questions that follow from them."""

    __slots__ = ("__weakref__", "_questions", "_wanted", "answered", "is_whole", "roles", "steps", "table")

    def __init__(
        self,
        table: Integers,
        steps: Integers,
        answered: list[bool],
        roles: Integers,
        wanted: np.ndarray,
        is_whole: bool,
    ) -> None:
        self.table, self.steps, self.answered = table, steps, answered.copy()
        self.roles, self._wanted, self.is_whole = roles, wanted, is_whole
        self._questions: dict[bool, list[Question]] = {}

    def questions(self, to_score: bool) -> list[Question]:
        """What the pools need, and with `to_score` also the tracked steps of the members that are left out."""
        if to_score not in self._questions:
            wanted = self._wanted[int(to_score)]
            found = [Question.of(member, len(wanted), self.steps, own) for member, own in enumerate(wanted)]
            self._questions[to_score] = [each for each in found if each.steps]
        return self._questions[to_score]


_SELECTIONS: WeakValueDictionary[tuple[object, ...], Selection] = WeakValueDictionary()


def shared_selection(
    table: Integers, steps: Integers, weights: Floats, reaches: Floats, answered: list[bool]
) -> Selection:
    """The selection, which is one object for all the streams that come to the same.

    `weights` are by track and member, and `reaches` are the furthest steps that the members support.
    """
    roles, wanted, is_whole = _select(table, steps, weights, reaches, np.array(answered))
    key = id(table), roles.tobytes(), wanted.tobytes(), is_whole, *answered
    if (selection := _SELECTIONS.get(key)) is None:
        selection = _SELECTIONS[key] = Selection(table, steps, answered, roles, wanted, is_whole)
    return selection


@kernel
def _select(
    table: Integers, steps: Integers, weights: Floats, reaches: Floats, answered: np.ndarray
) -> tuple[Integers, np.ndarray, bool]:
    """The roles [target, member]; the wanted steps [to score, member, step]; and whether scoring adds none."""
    members = len(reaches)
    roles, wanted = np.zeros((len(table), members), np.int64), np.zeros((2, members, len(steps)), np.bool_)
    is_whole = True
    for target in range(len(table)):
        row, own = table[target], weights[table[target, TRACK]]
        step, furthest, heaviest = steps[row[SECOND]], 0.0, 0.0
        for member in range(members):
            furthest = max(furthest, reaches[member] if answered[member] else 0.0)
        # Where no member reaches, all are asked, and they widen or abstain.
        needed = step if step <= furthest else 0
        for member in range(members):
            if answered[member] and reaches[member] >= needed:
                heaviest = max(heaviest, own[member])
        for member in range(members):
            is_pooled = reaches[member] >= needed and own[member] >= MIN_WEIGHT * heaviest
            is_scored = reaches[member] >= needed and row[IS_TRACKED] > 0
            roles[target, member] = POOLED if is_pooled else LEFT_OUT
            is_whole &= is_pooled or not is_scored
            for column in (row[FIRST], row[SECOND]):
                wanted[0, member, column] |= is_pooled
                wanted[1, member, column] |= is_pooled or is_scored
    return roles, wanted, is_whole
