"""Runs the `sample()` of a crawler that was written for the official `microprediction` package."""

import contextlib
import functools
import io
import math
import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from strategies.contract import Series, Strategy, StrategyOptions
from strategies.distribution import Distribution
from strategies.gaps import usual_gap
from strategies.loading import class_in_file, names_a_file, resolved
from strategies.official_package import OFFICIAL_SETTINGS, patch_official_package

MAX_LAGS = 1000
_NETWORK_EVENTS = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "socket.sendmsg")
_guards: list[None] = []


class OldCrawler(Strategy):
    """Your existing MicroCrawler subclass, unchanged and without a network."""

    slow = True

    class Options(StrategyOptions):
        """The options of `microcrawler`."""

        crawler: str = Field(description="Its file, as old.py or old.py:Class.")
        arguments: dict[str, Any] = Field({}, description="For its constructor. It needs no write key.")

        @field_validator("crawler")
        @classmethod
        def _exists(cls, reference: str, info: ValidationInfo) -> str:
            if not names_a_file(reference):
                raise ValueError("name a Python file, as old.py or old.py:Class")
            return resolved(reference, (info.context or {}).get("folder", Path()))

    @classmethod
    def prepare(cls, options: Any) -> None:
        _crawler(options)

    def forecast(self, series: Series, steps: Sequence[int]) -> list[Distribution]:
        crawler = _crawler(self.options)
        if len(series.values) < max(crawler.min_lags, 2):
            return []
        times, values = series.times[::-1][:MAX_LAGS], series.values[::-1][:MAX_LAGS]
        gap = usual_gap(series.times) or 1.0
        # Old crawlers draw on the global generators.
        random.seed(self.seed + series.count)
        np.random.seed((self.seed + series.count) % 2**32)
        forecasts = []
        for step in steps:
            with _offline():
                scenarios = crawler.sample(
                    lagged_values=values.tolist(),
                    lagged_times=times.tolist(),
                    name=series.name,
                    delay=_delay(step, gap),
                )
            if scenarios is None:
                return []
            forecasts.append(Distribution.from_samples(scenarios))
        return forecasts


def _delay(step: int, gap: float) -> int:
    """The official delay that is about `step` points long, since old crawlers look these up; or else any."""

    def mismatch(delay: int) -> float:
        return abs(math.log(math.ceil((delay + 1) / gap) / step))

    nearest = min(OFFICIAL_SETTINGS["delays"], key=mismatch)  # type: ignore[call-overload]
    return nearest if mismatch(nearest) < 0.3 else max(round((step - 0.5) * gap), 1)


_crawlers: dict[str, Any] = {}


def _crawler(options: Any) -> Any:
    """The user's crawler. One instance serves all streams, as it did on the official exchange."""
    key = repr(options)
    if key not in _crawlers:
        with _offline():
            _crawlers[key] = class_in_file(options.crawler, _offline_base_class())(**options.arguments)
    return _crawlers[key]


@functools.cache
def _offline_base_class() -> type:
    """MicroCrawler, changed so that making and running one mines no key and asks no server."""
    from microprediction import MicroCrawler, MicroReader

    def construct(self: Any, write_key: Any = None, *_: Any, min_lags: int = 25, **settings: Any) -> None:
        MicroReader.__init__(self)
        vars(self).update(_DEFAULT_ATTRIBUTES, **settings, min_lags=min_lags, write_key=None)

    patch_official_package()
    MicroCrawler.__init__ = construct
    MicroCrawler.run = lambda *_, **__: None
    for name in ("set_repository", "set_email"):
        setattr(MicroCrawler, name, lambda *_, **__: None)
    return MicroCrawler


_DEFAULT_ATTRIBUTES = {
    "verbose": False,
    "quietude": 50,
    "animal": "",
    "code": "",
    "seconds_until_next": 10,
    "max_lags": MAX_LAGS,
}


@contextlib.contextmanager
def _offline() -> Iterator[None]:
    """A context in which network calls raise an error and printing is discarded."""
    _install_network_guard()
    _guards.append(None)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        _guards.pop()


@functools.cache
def _install_network_guard() -> None:
    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if _guards and event in _NETWORK_EVENTS:
            raise RuntimeError("an old crawler has no network here")

    sys.addaudithook(refuse)
