"""The `exchange` section of the configuration."""

from typing import Annotated, Literal

from pydantic import Field

from crawler.game.rules import DELAYS, SCENARIOS, Rules, Terms
from crawler.runtime.settings import Section

Rival = Literal["baseline", "official"]
Demo = Literal["machine", "datasets", "simulations"]


class ExchangeSettings(Section):
    """The embedded exchange."""

    rules: Rules = Field("nearest", description="How arrivals are settled.")
    delays: tuple[Annotated[int, Field(ge=1, le=10**9)], ...] = Field(
        DELAYS, min_length=1, max_length=16, description="The horizons, in seconds."
    )
    scenarios: int = Field(SCENARIOS, ge=25, le=2000, description="Numbers in one submission.")
    credit: float = Field(1e6, ge=0, description="How far below zero a balance may go before bankruptcy.")
    history: int = Field(2048, ge=10, le=100_000, description="Points kept for each stream.")
    lifetime_hours: float = Field(100, gt=0, description="A stream lapses after this long without a value.")
    rivals: tuple[Rival, ...] = Field(("baseline", "official"), description="Who else plays.")
    demo: tuple[Demo, ...] = Field(("machine", "datasets", "simulations"), description="The built-in streams to carry.")

    def terms(self) -> Terms:
        return Terms(self.rules, tuple(sorted(set(self.delays))), self.scenarios)
