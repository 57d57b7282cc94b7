"""A vector autoregression over a stream and its closest siblings, estimated by statsmodels."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from strategies.classical import Classical, ClassicalOptions, calmed
from strategies.compiled import Floats
from strategies.contract import Series
from strategies.state import State, read_array, require
from strategies.windows import aligned, related

ROWS_FOR_A_COEFFICIENT = 5


class Model(NamedTuple):
    """A fitted vector autoregression: the siblings in it, each series' scale, and the companion matrix."""

    siblings: list[str]
    deviations: Floats
    companion: Floats
    """Moves the standardised state, newest values first, one step on."""


class VectorAutoregression(Classical):
    """A vector autoregression over a stream and the siblings that move most like it."""

    uses_siblings = True

    class Options(ClassicalOptions):
        """The options of `var`."""

        siblings: int = Field(3, ge=0, le=16, description="The most siblings in the model.")
        max_order: int = Field(4, ge=1, le=24, description="The most lags that the BIC may choose.")

    def reset(self) -> None:
        super().reset()
        self.weights: dict[int, Floats] = {}

    def estimate(self, series: Series, standardised: Floats) -> Model:
        from statsmodels.tsa.ar_model import AutoReg
        from statsmodels.tsa.vector_ar.var_model import VAR

        most_terms = len(standardised) // ROWS_FOR_A_COEFFICIENT
        names = related(series, min(self.options.siblings, most_terms - 1))
        rows = self._rows(series, names)
        rows -= rows.mean(1, keepdims=True)
        kept = [0]
        for row in range(1, len(rows)):
            # A sibling that is flat, or a copy of another, would make the fit singular.
            if np.ptp(rows[row]) > 0 and np.linalg.eigvalsh(np.corrcoef(rows[[*kept, row]]))[0] > 1e-6:
                kept.append(row)
        deviations = rows[kept].std(1)
        data = rows[kept].T / deviations
        most = max(min(self.options.max_order, most_terms // len(kept)), 1)
        if len(kept) == 1:
            top = AutoReg(data[:, 0], most, trend="n").fit().params[None]
        else:
            model = VAR(data)
            try:
                order = max(model.select_order(most, trend="n").bic, 1)
            except np.linalg.LinAlgError:  # one series is exactly another's lag
                order = 1
            top = np.hstack(model.fit(order, trend="n").coefs)
        companion = np.vstack([top, np.eye(top.shape[1])[: -len(top)]])
        companion /= max(np.abs(np.linalg.eigvals(companion)).max(), 1.0)
        return Model([names[row - 1] for row in kept[1:]], deviations, companion)

    def read_model(self, state: State) -> Model:
        siblings, companion = list(map(str, state["siblings"])), read_array(state, "companion", (None, None))
        require(len(companion) == companion.shape[1] and len(companion) % (len(siblings) + 1) == 0, "companion")
        return Model(siblings, read_array(state, "deviations", (len(siblings) + 1,)), companion)

    def adopt(self, fitted: Model) -> None:
        super().adopt(fitted)
        self.weights = {}

    def project(self, series: Series, step: int) -> float:
        siblings, deviations, companion = self.model
        if step not in self.weights:
            self.weights[step] = np.linalg.matrix_power(companion, step)[0].reshape(-1, len(deviations))
        rows = self._rows(series, siblings)
        means = rows.mean(1)
        state = (rows.T[::-1][: len(self.weights[step])] - means) / deviations
        return means[0] + deviations[0] * np.vdot(self.weights[step][: len(state)], state)

    def _rows(self, series: Series, siblings: list[str]) -> Floats:
        return np.array([calmed(row) for row in aligned(series, siblings, self.options.history)])
