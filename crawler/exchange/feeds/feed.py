"""What a source of live streams must do."""

import json
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from crawler.exchange.feeds.settings import FeedSettings
from crawler.game.rules import MAX_VALUE
from strategies.compiled import Floats

MAX_READING_BYTES = 2**23

Backfill = dict[str, tuple[Floats, Floats]]


class FeedError(Exception):
    """A reading failed. The message quotes no address or command, which may hold a secret."""


class Feed(ABC):
    """A source of one or more streams."""

    label: str
    every: float
    """Seconds between readings."""
    timeout = 30.0
    group: str | None = None

    @abstractmethod
    async def read(self) -> dict[str, float]:
        """The next value for each stream's name, or nothing if there is no news."""

    def has_more(self) -> bool:
        """Whether another value is waiting to be read at once."""
        return False

    def earlier_values(self) -> dict[str, Floats]:
        """Earlier values for each stream, `every` seconds apart, to start a new stream with."""
        return {}

    async def backfill(self, now: float) -> Backfill:
        """The same with their times, for a feed that must fetch them."""
        history = self.earlier_values().items()
        return {name: (now - self.every * np.arange(len(values), 0, -1), values) for name, values in history}


class ConfiguredFeed(Feed):
    """One stream, as the configuration describes it."""

    def __init__(self, settings: FeedSettings) -> None:
        self.settings = settings
        self.label, self.every = settings.name, settings.period
        self.timeout, self.group = settings.timeout, settings.group

    def reading(self, found: Any) -> dict[str, float]:
        try:
            value = float(found)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not abs(value) <= MAX_VALUE:
            kind = {dict: "an object", list: "a list", type(None): "nothing"}.get(type(found), "something else")
            raise FeedError(f"found {kind} where a finite number should be")
        return {self.label: value}

    def reading_from_json(self, text: bytes) -> dict[str, float]:
        import jmespath

        return self.reading(jmespath.search(self.settings.path or "@", parsed(text)))


def parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise FeedError("what came is not JSON") from None
