"""The `exchange` section of the configuration."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from crawler.exchange.addresses import BaseUrl, check_encrypted
from crawler.game.rules import DELAYS, SCENARIOS, Rules, Terms
from crawler.runtime.settings import Section

Rival = Literal["baseline", "official"]
Demo = Literal["machine", "datasets", "simulations"]


class ExchangeSettings(Section):
    """Where to play: at `url`, or else on the embedded exchange."""

    url: BaseUrl | None = Field(None, description="Play on the exchange at this address.")
    allow_plain_http: bool = Field(False, description="Send the key unencrypted to a host other than loopback.")
    moved_from: BaseUrl | None = Field(None, description="The former `url` of this same exchange, to keep the ledger.")
    requests_per_second: float | None = Field(
        None, ge=0.1, description="The highest rate to `url`; by default what the host allows, or else 20."
    )
    timeout: float = Field(10, gt=0, le=30, description="Seconds that one request to `url` may take.")
    rules: Rules = Field("nearest", description="How points are settled. A host at `url` may state its own.")
    delays: tuple[Annotated[int, Field(ge=1, le=10**9)], ...] = Field(
        DELAYS, min_length=1, max_length=16, description="The game's delays, in seconds."
    )
    scenarios: int = Field(SCENARIOS, ge=25, le=2000, description="Numbers in one submission.")
    credit: float = Field(1e7, ge=0, description="How far below zero a balance may go before bankruptcy.")
    history: int = Field(2048, ge=10, le=100_000, description="Points kept for each stream.")
    lifetime_hours: float = Field(100, gt=0, description="A stream is removed after this long without a value.")
    rivals: tuple[Rival, ...] = Field(
        ("baseline", "official"), description="The built-in rivals. `official` plays feeds only if listed here."
    )
    demo: tuple[Demo, ...] = Field(
        ("machine", "datasets", "simulations"), description="The built-in streams; by default none if there are feeds."
    )
    most_streams: int = Field(100_000, ge=1, description="No key can add a stream beyond this many, z-streams counted.")
    z_streams: bool | None = Field(
        None, description="Publish z-streams; by default not in a replay or backtest, nor of feeds without a `group`."
    )
    surprise_threshold: float = Field(3.0, gt=0, description="Log points with a z-score beyond this.")

    @model_validator(mode="after")
    def _key_stays_secret(self) -> Self:
        check_encrypted(self.url or "", self.allow_plain_http, "write key")
        return self

    def terms(self) -> Terms:
        return Terms(self.rules, tuple(sorted(set(self.delays))), self.scenarios)

    def for_backtest(self) -> Self:
        """These settings, without the official rival unless it was asked for: it is slower than all the rest."""
        return self if "rivals" in self.model_fields_set else self.model_copy(update={"rivals": ("baseline",)})

    def assumed_terms(self) -> Terms:
        """The terms to assume of a host at `url`, as far as it does not state its own."""
        return replace(self.terms(), rules=self.rules if "rules" in self.model_fields_set else "classic")
