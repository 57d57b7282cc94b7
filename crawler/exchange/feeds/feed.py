"""The interface of a source of live streams."""

import asyncio
import contextlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.interface import NO_FACTS, StreamFacts
from crawler.game.rules import MAX_VALUE
from strategies.compiled import Floats

MAX_READING_BYTES = 2**23


class FeedError(Exception):
    """A failed reading. The message quotes no address, command or reply, any of which may hold a secret."""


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


class Feed(ABC):
    """A source of one or more streams."""

    label: str
    every: float
    """Seconds between readings."""
    timeout = 30.0
    group: str | None = None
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

    def facts(self, position: Any) -> StreamFacts:
        """What is known of its stream, once it has been read up to `position`."""
        return NO_FACTS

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
                raise FeedError(f"no reading within {self.timeout:g} s") from None


class SampledFeed(Feed):
    """A feed that is asked for its present values."""

    @abstractmethod
    async def read(self) -> dict[str, float]:
        """The present value by stream name."""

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


def parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise FeedError("what came is not JSON") from None
