"""The interface of a source of live streams."""

import asyncio
import contextlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.interface import NO_FACTS, Labels, StreamFacts
from crawler.game.names import stem_of
from crawler.game.rules import MAX_VALUE
from strategies.compiled import Floats

MAX_READING_BYTES = 2**23


class FeedError(Exception):
    """A failed reading. The message quotes no address, command or reply, any of which may hold a secret."""


class FeedOverrun(FeedError):
    """A reading that took too long, or whose reply was too large."""


class QueryRefused(FeedError):
    """A query that the server will not answer, however often it is asked."""


class Reading(NamedTuple):
    """Live values by stream name. Without a time of their own they are stamped when they are published."""

    values: dict[str, float]
    time: float | None = None


class Cursor(NamedTuple):
    """How far a feed has been published."""

    now: Callable[[], float]
    newest: float | None = None
    """The time of its newest point, or minus infinity. None where the exchange takes no history."""
    position: Any = None
    """What the feed gave with the last update that was published, in this run or an earlier one."""


class Gap(NamedTuple):
    """A span for which streams lack points that their source may have."""

    streams: Sequence[str]
    start: float
    end: float
    """The time of the reading that follows it."""
    is_doubtful: bool = False
    """Whether the streams are likely to have no points in it, as when a series has just begun."""


class SeriesValues(NamedTuple):
    """The value of each series of a query, at one time."""

    values: dict[Labels, float]
    time: float


@dataclass
class Update:
    """All that a feed has found since its cursor."""

    readings: list[Reading] = field(default_factory=list)
    past: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    """Times and values by stream name, which come before the readings and settle nothing."""
    position: Any = None
    """A JSON value, which is saved in one transaction with the points."""
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """Events and their reasons."""
    series: SeriesValues | None = None
    """Of a feed that discovers its streams. The sink names them, and makes the reading."""
    gaps: list[Gap] = field(default_factory=list)


class Feed(ABC):
    """A source of one or more streams."""

    label: str
    every: float
    """Seconds between readings."""
    timeout = 30.0
    group: str | None = None
    configuration: FeedSettings | None = None
    """Its entry under `feeds`. A built-in feed has none."""
    position_topic = "feed"
    """Where its position is kept, so that a source which takes over the name does not get another kind's."""
    slots: Sequence[asyncio.Semaphore] = ()
    """Limits on how many feeds read at once."""

    @abstractmethod
    async def collect(self, cursor: Cursor) -> Update:
        """What is new. Raises FeedError."""

    @property
    def names(self) -> Sequence[str]:
        return (self.label,)

    @property
    def period(self) -> float | None:
        """The seconds within which a new value is expected, if that is known."""
        return self.every

    @property
    def fixed_period(self) -> float | None:
        """The seconds between its values, if those come at a fixed rate."""
        return None

    def facts(self, position: Any) -> StreamFacts:
        """What is known of its stream, once it has been read up to `position`."""
        return NO_FACTS

    def all_facts(self, position: Any) -> StreamFacts:
        """Its own facts, and those that its configuration gives."""
        feed = stem_of(self.label) if self.configuration else None
        return self.facts(position)._replace(feed=feed, period=self.fixed_period)

    def take_warnings(self) -> list[tuple[str, str]]:
        """The events and reasons that have gathered outside its updates."""
        return []

    def configure(self, settings: FeedSettings) -> None:
        """Take the settings that go with any source."""
        self.label, self.every = settings.name, settings.period
        self.timeout, self.group = settings.timeout, settings.group

    @contextlib.asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """Wait for a slot, and then allow the feed's timeout."""
        async with contextlib.AsyncExitStack() as stack:
            for slot in self.slots:
                await stack.enter_async_context(slot)
            try:
                async with asyncio.timeout(self.timeout):
                    yield
            except TimeoutError:
                raise FeedOverrun(f"no reading within {self.timeout:g} s") from None


class SampledFeed(Feed):
    """A feed that is asked for its present values."""

    @abstractmethod
    async def read(self) -> dict[str, float]:
        """The present value by stream name."""

    @property
    def fixed_period(self) -> float | None:
        return self.every

    def earlier_values(self) -> dict[str, Floats]:
        """Earlier values for each stream, `every` seconds apart, to start a new stream with."""
        return {}

    async def collect(self, cursor: Cursor) -> Update:
        earlier, now = self.earlier_values() if cursor.newest == -math.inf else {}, cursor.now()
        past = {name: (now - self.every * np.arange(len(values), 0, -1), values) for name, values in earlier.items()}
        async with self.attempt():
            return Update([Reading(await self.read())], past)


class ConfiguredFeed(SampledFeed):
    """A sampled feed of one stream, described by an entry under `feeds`."""

    def __init__(self, settings: FeedSettings) -> None:
        self.settings = settings
        self.configure(settings)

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

        document = parsed(text)
        try:
            found = jmespath.search(self.settings.path or "@", document)
        except jmespath.exceptions.JMESPathTypeError as error:
            wanted = " or ".join(error.expected_types)
            raise FeedError(f"`path` gives {error.function_name}() something other than {wanted}") from None
        except (jmespath.exceptions.UnknownFunctionError, jmespath.exceptions.ArityError) as error:
            raise FeedError(f"`path` is wrong: {error}") from None
        return self.reading(found)


class RangeFeed(Feed):
    """A feed whose source can be asked for any span of its past."""

    series_count = 1
    """How many series its latest reading had, followed or not."""

    @abstractmethod
    async def read_range(self, rows: Mapping[Labels, int], times: Floats, step: float) -> tuple[Floats, Floats]:
        """Of these evenly spaced times, those that have values; and a row of them for each series, NaN if missing."""


def parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise FeedError("what came is not JSON") from None
