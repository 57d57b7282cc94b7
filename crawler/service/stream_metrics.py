"""Writes the watched streams' forecasts in Prometheus's text format, and as JSON, a part at a time.

prometheus_client writes a reply in one piece, and escapes the labels anew for each of a stream's thirty lines.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

import orjson
from prometheus_client.utils import floatToGoString

from crawler.exchange.interface import StreamFacts
from crawler.forecasting.crossing import Crossing, Side
from crawler.runtime.settings import matches
from crawler.watch.alerts import Alert
from crawler.watch.labels import exported_labels
from crawler.watch.stream import WatchedStream
from crawler.watch.watcher import Watcher
from strategies.compiled import Floats

STREAMS_PER_PART = 200
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})

Item = TypeVar("Item")
_Choices = tuple[tuple[str, tuple[object, ...]], ...]
"""Further labels and their values. There is a line for each combination, and the last label varies fastest."""
_Lines = tuple[tuple[bytes, ...], Sequence[float]]
"""The further labels of some lines, as text, and their values."""


class _Sample(NamedTuple):
    """One stream at one moment, since it may move on between the parts of a reply."""

    labels: bytes
    is_fresh: bool
    time: float
    value: float
    score: float
    is_alerting: bool
    expected: Floats | None
    quantiles: Floats
    level_lines: tuple[bytes, ...]
    forecast_lines: tuple[bytes, ...]
    limits: Mapping[Side, float]
    crossings: Mapping[Side, Crossing]


@lru_cache(maxsize=64)
def _combinations(choices: _Choices) -> tuple[bytes, ...]:
    texts = ([f',{label}="{value}"' for value in values] for label, values in choices)
    return tuple("".join(each).encode() for each in itertools.product(*texts))


_PLAIN, _NO_LINES = _combinations(()), ((), ())


def _limits(sample: _Sample) -> _Lines:
    return _combinations((("side", tuple(sample.limits)),)), list(sample.limits.values())


def _crossings(sample: _Sample) -> _Lines:
    times = [time for each in sample.crossings.values() for time in (each.earliest, each.likely, each.latest)]
    return _combinations((("side", tuple(sample.crossings)), ("estimate", ("earliest", "likely", "latest")))), times


class _Family(NamedTuple):
    name: str
    meaning: str
    lines: Callable[[_Sample], _Lines]
    needs_fresh: bool = True


_FAMILIES = (
    _Family("crawler_value", "The newest value.", lambda each: (_PLAIN, (each.value,))),
    _Family("crawler_value_timestamp_seconds", "The newest value's time.", lambda each: (_PLAIN, (each.time,)), False),
    _Family(
        "crawler_expected",
        "The quantiles that were expected of the newest value.",
        lambda each: _NO_LINES if each.expected is None else (each.level_lines, each.expected.tolist()),
    ),
    _Family(
        "crawler_forecast",
        "The quantiles of the value one horizon after the newest.",
        lambda each: (each.forecast_lines, each.quantiles.ravel()[: len(each.forecast_lines)].tolist()),
    ),
    _Family("crawler_anomaly_score", "How abnormal the stream is.", lambda each: (_PLAIN, (float(each.score),))),
    _Family("crawler_alerting", "1 while the stream has an alert.", lambda each: (_PLAIN, (+each.is_alerting,)), False),
    _Family("crawler_limit", "A limit that the values should stay inside.", _limits, False),
    _Family("crawler_limit_crossing_timestamp_seconds", "When the limit will be reached, or +Inf.", _crossings),
)


class StreamMetrics:
    """The writer of the series that carry a stream's own labels."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._labels: dict[str, tuple[StreamFacts, bytes]] = {}

    def parts(self, now: float) -> Iterator[bytes]:
        """The text. Of a stale stream it has no value and no forecast."""
        watcher, batches = self._watcher, []
        if len(self._labels) > 2 * len(watcher.streams):
            self._labels = {}
        for streams in _batches(watcher.streams.values()):
            # A reload that changes the levels replaces every stream.
            current = [each for each in streams if watcher.streams.get(each.name) is each]
            batches.append([self._sample(each, now, watcher.settings.levels) for each in current])
            yield b""
        for name, meaning, lines, needs_fresh in _FAMILIES if batches else ():
            yield _heading(name, meaning)
            for samples in batches:
                yield _text(name, ((each.labels, lines(each)) for each in samples if each.is_fresh or not needs_fresh))
        yield _heading("crawler_alert", "1 for each alert that is firing.")
        for alerts in _batches(watcher.alerts.firing.values()):
            yield _text("crawler_alert", ((self._alert_labels(alert), (_PLAIN, (1,))) for alert in alerts))

    def _sample(self, stream: WatchedStream, now: float, levels: tuple[float, ...]) -> _Sample:
        known = self._labels.get(stream.name)
        if known is None or known[0] is not stream.facts:
            text = _label_text({"stream": stream.name, "feed": stream.facts.feed}, stream.labels)
            known = self._labels[stream.name] = stream.facts, text
        return _Sample(
            known[1],
            not stream.is_stale(now),
            stream.time,
            stream.value,
            stream.verdict.score,
            bool(self._watcher.alerts.of(stream.name)),
            stream.expected,
            stream.quantiles,
            _combinations((("quantile", levels),)),
            _combinations((("horizon", stream.pipeline.targets.horizons), ("quantile", levels))),
            stream.limits,
            dict(stream.crossings),
        )

    def _alert_labels(self, alert: Alert) -> bytes:
        stream = self._watcher.streams.get(alert.stream)
        ours = {"stream": alert.stream, "feed": stream.facts.feed if stream else None}
        ours |= {"kind": alert.kind, "severity": alert.severity, "side": alert.topic if alert.kind == "limit" else None}
        return _label_text(ours, alert.labels)


def json_parts(watcher: Watcher, now: float, patterns: tuple[str, ...]) -> Iterator[bytes]:
    """The JSON of the streams that match any of the patterns, or of all."""
    yield b'{"time":%r,"streams":[' % now
    comma = b""
    for streams in _batches(watcher.streams.values()):
        records = [
            each.as_json(watcher.settings.levels)
            | {"stale": each.is_stale(now), "alerts": [alert.as_json() for alert in watcher.alerts.of(each.name)]}
            for each in streams
            if watcher.streams.get(each.name) is each and (not patterns or matches(each.name, patterns))
        ]
        yield comma + orjson.dumps(records, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] if records else b""
        comma = b"," if records else comma
    yield b"]}\n"


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Of the items as they are now."""
    items = list(items)
    return (items[first : first + STREAMS_PER_PART] for first in range(0, len(items), STREAMS_PER_PART))


def _heading(name: str, meaning: str) -> bytes:
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n".encode()


def _label_text(ours: Mapping[str, str | None], own: Mapping[str, str]) -> bytes:
    labels = {**ours, **exported_labels(own)}
    return ",".join(f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items() if value).encode()


def _text(name: str, streams: Iterable[tuple[bytes, _Lines]]) -> bytes:
    start, pieces = name.encode() + b"{", []
    values: list[float] = []
    for labels, (further, numbers) in streams:
        if further:
            head = start + labels.replace(b"%", b"%%")
            pieces.append(head + (b"} %b\n" + head).join(further) + b"} %b\n")
            values += numbers
    if not values:
        return b""
    # orjson writes floats several times as fast as Python does, but has no infinities.
    texts = (written := orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))[1:-1].split(b",")
    if b"null" in written:
        texts = [
            floatToGoString(value).encode() if text == b"null" else text
            for value, text in zip(values, texts, strict=True)
        ]
    return b"".join(pieces) % tuple(texts)
