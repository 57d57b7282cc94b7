"""The interface of a source of live streams."""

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
    """A failed reading. The message quotes no address or command, which may hold a secret."""


class Feed(ABC):
    """A source of one or more streams."""

    label: str
    every: float
    """Seconds between readings."""
    timeout = 30.0
    group: str | None = None

    @abstractmethod
    async def read(self) -> dict[str, float]:
        """The next value by stream name; empty if there is nothing new."""

    def has_more(self) -> bool:
        """Whether another value is waiting to be read at once."""
        return False

    def earlier_values(self) -> dict[str, Floats]:
        """Earlier values for each stream, `every` seconds apart, to start a new stream with."""
        return {}

    async def backfill(self, now: float) -> Backfill:
        """The times and values to start each new stream with. A feed that must fetch them overrides this."""
        history = self.earlier_values().items()
        return {name: (now - self.every * np.arange(len(values), 0, -1), values) for name, values in history}


class ConfiguredFeed(Feed):
    """A feed of one stream, described by an entry under `feeds`."""

    def __init__(self, settings: FeedSettings) -> None:
        self.settings = settings
        self.label, self.every = settings.name, settings.period
        self.timeout, self.group = settings.timeout, settings.group

    def reading(self, found: Any) -> dict[str, float]:
        """The reading for a value that was found. Raises FeedError unless it is a finite number."""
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
