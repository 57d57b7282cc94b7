"""Records a match's history for the report."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from crawler.analysis.history import History, read_history
from crawler.analysis.scorekeeper import Card
from crawler.analysis.timeline import Timeline, mean_weights
from crawler.analysis.tracer import Tracer, sample
from crawler.exchange.embedded.books import Stream
from crawler.exchange.embedded.engine import Engine
from crawler.game.names import Horizon
from crawler.play.context import Context
from crawler.play.followed import Followed
from crawler.runtime.database import Database


class Detail(NamedTuple):
    """What to record of one match."""

    traced: Collection[str]
    moments: int
    pairs: bool
    """Whether to trace its z2 streams too."""


class Recorder:
    def __init__(self, context: Context, engine: Engine, names: Collection[str], end: float, detail: Detail) -> None:
        self._context, self._engine, self._detail, self._weighed = context, engine, detail, sample(names)
        self._database = Database(None)
        self._tracer, self._timeline = Tracer(self._database, np.random.default_rng(0)), Timeline(self._database)
        self._tracer.trace(detail.traced)
        self._spacing, self._next_moment = (end - context.clock.now()) / detail.moments, -np.inf
        context.watchers.append(self._tracer.note_forecast)
        engine.on_arrival.append(self._note_arrival)

    def finish(self, cards: Mapping[Horizon, Card]) -> History:
        self._note_moment()
        pairs = [name for name in sample(self._context.followed) if self._detail.pairs and name.startswith("z2~")]
        self._tracer.trace([*self._detail.traced, *pairs])
        self._tracer.note_points(self._followed(self._tracer.traced))
        self._database.save()
        history = read_history(self._database.connection)
        self._database.close()
        # The scorekeeper has seen every outcome, and the tracer only a sample.
        history.calibration.clear()
        for horizon, card in cards.items():
            if card.percentiles:
                history.count_outcomes(horizon.delay, card.percentiles)
        return history

    def _note_arrival(self, stream: Stream) -> None:
        if self._context.clock.now() >= self._next_moment:
            self._note_moment()

    def _note_moment(self) -> None:
        now, balances = self._context.clock.now(), {each.name: each.balance for each in self._engine.players.values()}
        self._timeline.note(now, balances, mean_weights(self._followed(self._weighed)))
        self._next_moment = now + self._spacing

    def _followed(self, names: Collection[str]) -> list[Followed]:
        return [self._context.followed[name] for name in names if name in self._context.followed]
