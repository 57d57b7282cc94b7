"""Gathers repeated events, so that the log stays readable at any number of streams."""

import logging
from collections import Counter
from dataclasses import dataclass, field

import structlog

log = structlog.get_logger()

MAX_EXAMPLES = 3
FAULT_COOLDOWN_SECONDS = 60.0
MAX_KINDS = 200


@dataclass
class _Aggregate:
    """The occurrences of one event with one reason since the last flush."""

    level: int
    count: int = 0
    examples: list[str] = field(default_factory=list)


class LogAggregator:
    """A buffer that logs each event once for each reason when flushed; with `log_each`, also at debug level."""

    def __init__(self, log_each: bool = False) -> None:
        self.log_each = log_each
        self.faults: Counter[str] = Counter()
        self._aggregates: dict[tuple[str, str], _Aggregate] = {}
        self._cooldown_until: dict[tuple[str, str], float] = {}

    def add(self, event: str, subject: str, reason: str, level: int = logging.INFO) -> None:
        if self.log_each:
            log.debug(event, count=1, reason=reason, examples=[subject])
        if (event, reason) not in self._aggregates and len(self._aggregates) >= MAX_KINDS:
            reason = "various"
        aggregate = self._aggregates.setdefault((event, reason), _Aggregate(level))
        aggregate.count += 1
        if len(aggregate.examples) < MAX_EXAMPLES and subject not in aggregate.examples:
            aggregate.examples.append(subject)

    def fault(self, event: str, subject: str, reason: object) -> None:
        """Add a warning. While it keeps happening it is logged once a minute, with a count."""
        self.faults[event] += 1
        if isinstance(reason, BaseException):
            reason = f"{type(reason).__name__}: {reason}".removesuffix(": ")
        self.add(event, subject, str(reason)[:300], logging.WARNING)

    def unreported_faults(self) -> Counter[tuple[str, str]]:
        return Counter({kind: each.count for kind, each in self._aggregates.items() if each.level >= logging.WARNING})

    def clear(self) -> None:
        """Drop what has not been logged."""
        self._aggregates.clear()

    def flush(self, now: float) -> None:
        self._cooldown_until = {kind: until for kind, until in self._cooldown_until.items() if until > now}
        for kind in [kind for kind in self._aggregates if kind not in self._cooldown_until]:
            aggregate = self._aggregates.pop(kind)
            log.log(aggregate.level, kind[0], count=aggregate.count, reason=kind[1], examples=aggregate.examples)
            if aggregate.level >= logging.WARNING:
                self._cooldown_until[kind] = now + FAULT_COOLDOWN_SECONDS
