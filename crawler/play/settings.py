"""The `streams` and `bankroll` sections of the configuration."""

from typing import Literal

from pydantic import Field

from crawler.runtime.settings import Patterns, Section


class StreamSettings(Section):
    """Which streams and horizons to play."""

    include: Patterns = Field(("*",), description="Patterns for the names to play.")
    exclude: Patterns = Field((), description="Patterns for the names to leave alone.")
    min_budget: float = Field(0.0, ge=0, description="Skip streams that pay less.")
    max_budget: float | None = Field(None, gt=0, description="Skip streams with higher stakes.")
    delays: tuple[int, ...] | None = Field(None, min_length=1, description="Play only these delays.")
    min_history: int = Field(1, ge=1, le=2000, description="Wait until a stream has this many points.")


class BankrollSettings(Section):
    """When to leave a horizon, and when to come back."""

    policy: Literal["evidence", "everything"] = Field(
        "evidence", description="Leave horizons that the evidence says lose, or play all that credit allows."
    )
    confidence: float = Field(
        1.5, gt=0, le=10, description="Leave when the edge is this many standard errors below zero."
    )
