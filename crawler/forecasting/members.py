"""One stream's members together: who is asked for what, and what is done when some give no answer."""

import numpy as np

from crawler.forecasting.answers import Answer, Question, by_target
from crawler.forecasting.ensemble import POOLED, STAND_IN, Ensemble
from crawler.forecasting.ensemblers import combine
from crawler.forecasting.isolated import IsolatedMember
from crawler.forecasting.member import FaultCallback, LocalMember, Member
from crawler.forecasting.selection import Selection, shared_selection
from crawler.forecasting.settings import Assignment
from crawler.forecasting.targets import FIRST, SECOND, TRACK
from strategies import Series
from strategies.compiled import Floats, Integers
from strategies.distribution import Packed, pack
from strategies.kde import KernelDensity
from strategies.series import MAX_RECENT_POINTS
from strategies.state import State, read_array, read_int
from strategies.validity import INVALID_KNOTS

REVIEW_EVERY, REVIEW_EVERY_AT_FIRST = 11, 3
"""Points between reviews, at which the pools are chosen again and the members that they leave out are scored."""
YOUNG = 64


class Members(list[Member]):
    """The members of one stream's ensemble."""

    def __init__(self, assignment: Assignment, seed: int, on_fault: FaultCallback) -> None:
        super().__init__(
            (IsolatedMember if each.traits.isolated else LocalMember)(each, assignment.refits_kept, seed, on_fault)
            for each in assignment.use
        )
        self.learns_weights = assignment.ensemble == "learned"
        self.priors = [each.weight for each in assignment.use] if self.learns_weights else [1.0]
        """The first weight of each part that `forecast` gives."""
        self.answered = [True] * len(self)
        """Whether each member gave a valid forecast when it was last asked."""
        self._assignment, self._on_fault = assignment, on_fault
        self._reviewed_at = 0
        self._weights: Floats = np.empty((0, len(self)))
        """By track and member, as they were at the last review."""
        self._selection: Selection | None = None

    def select(self, count: int, table: Integers, steps: Integers, ensemble: Ensemble, is_replay: bool = False) -> None:
        """Choose the members of each pool, for the targets in a plan's table, at this count of points."""
        every = REVIEW_EVERY_AT_FIRST if is_replay or count < YOUNG else REVIEW_EVERY
        if count >= self._reviewed_at + every or not self._reviewed_at:
            self._reviewed_at = count
            self._weights = ensemble.weights() if self.learns_weights else np.ones((table[-1, TRACK] + 1, len(self)))
        elif self._selection and self._selection.table is table and self._selection.answered == self.answered:
            return
        points = min(self._reviewed_at, MAX_RECENT_POINTS)
        reaches = np.array(
            [points // need if (need := each.settings.traits.points_per_step) else np.inf for each in self], float
        )
        self._selection = shared_selection(table, steps, self._weights, reaches, self.answered)

    def steps_for(self, member: int) -> list[int]:
        """The steps that the selection may want of one member."""
        assert self._selection is not None
        return next((each.steps.copy() for each in self._selection.questions(True) if each.member == member), [])

    def forecast(self, series: Series) -> tuple[Packed, Integers, bool]:
        """The parts to pool at each selected target, their roles, and whether every member was asked."""
        selection, is_review = self._selection, series.count == self._reviewed_at
        assert selection is not None
        answers: list[Answer] = []
        roles, questions = selection.roles, selection.questions(is_review)
        parts, missing = self._ask(series, questions, answers, selection)
        if len(missing):
            # The members that were left out come first, and then a kernel density.
            asked = {cell for each in questions for cell in each.cells.tolist()}
            others = [self._question(member, selection, missing, asked) for member in range(len(self))]
            parts, missing = self._ask(series, [each for each in others if each.steps], answers, selection)
        if len(missing):
            if all(member.is_cooling_down for member in self):
                self._on_fault("fallback_used", series.name, "no strategy gave a forecast")
            question, roles = self._question(0, selection, missing, set()), roles.copy()
            answers.append((*pack(KernelDensity().forecast(series, question.steps)), question.cells))
            roles[missing] = STAND_IN
            parts, _ = self._ask(series, [], answers, selection)
        if not self.learns_weights:
            values, levels, edges = parts
            own_edges = (edges[first : first + len(self) + 1] for first in range(0, len(edges) - 1, len(self)))
            parts = pack([combine(self._assignment, (values, levels, own)) for own in own_edges])
            roles = np.full((len(roles), 1), POOLED)
        return parts, roles, is_review or selection.is_whole

    def state(self) -> State:
        return {"answered": np.array(self.answered), "reviewed_at": self._reviewed_at, "weights": self._weights}

    def restore(self, state: State, tracks: int) -> None:
        """Resume from what `state` gave. Each member restores its own strategy."""
        self.answered = read_array(state, "answered", (len(self),), bool).tolist()
        self._reviewed_at = read_int(state, "reviewed_at")
        self._weights = read_array(state, "weights", (tracks if self._reviewed_at else 0, len(self)))

    def _ask(
        self, series: Series, questions: list[Question], answers: list[Answer], selection: Selection
    ) -> tuple[Packed, Integers]:
        """Add to the answers, and give their parts by target and the targets that have none. Invalid ones fail."""
        for member, steps, cells in questions:
            packed = self[member].forecast(series, steps.copy())  # other streams share the list
            self.answered[member] = packed is not None
            if packed is not None:
                answers.append((*packed, cells))
        while True:
            parts, missing, invalid = by_target(answers, selection.table, len(selection.steps), len(self))
            if invalid < 0:
                return parts, missing
            self[invalid].fail(series, INVALID_KNOTS)
            self.answered[invalid] = False
            answers[:] = [each for each in answers if each[-1][0] % len(self) != invalid]

    def _question(self, member: int, selection: Selection, targets: Integers, asked: set[int]) -> Question:
        """The question for these targets' steps, without the cells that were `asked` already."""
        wanted = np.zeros(len(selection.steps), bool)
        wanted[selection.table[targets, FIRST : SECOND + 1]] = True
        wanted[[cell // len(self) for cell in asked if cell % len(self) == member]] = False
        return Question.of(member, len(self), selection.steps, wanted)
