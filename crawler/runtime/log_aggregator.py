"""Gathers repeated events, so that the log stays readable at any number of streams."""

import logging
from collections import Counter
from dataclasses import dataclass, field

import structlog

log = structlog.get_logger()

EXAMPLES = 3
FAULT_QUIET_SECONDS = 60.0
MAX_KINDS = 200


@dataclass
class _Gathered:
    level: int
    count: int = 0
    examples: list[str] = field(default_factory=list)


class LogAggregator:
    """Logs each event once for each reason when flushed; with `in_full`, also singly at debug level."""

    def __init__(self, in_full: bool = False) -> None:
        self.in_full = in_full
        self.faults: Counter[str] = Counter()
        self._gathered: dict[tuple[str, str], _Gathered] = {}
        self._quiet_until: dict[tuple[str, str], float] = {}

    def add(self, event: str, subject: str, reason: str, level: int = logging.INFO) -> None:
        if self.in_full:
            log.debug(event, count=1, reason=reason, examples=[subject])
        if (event, reason) not in self._gathered and len(self._gathered) >= MAX_KINDS:
            reason = "various"
        gathered = self._gathered.setdefault((event, reason), _Gathered(level))
        gathered.count += 1
        if len(gathered.examples) < EXAMPLES and subject not in gathered.examples:
            gathered.examples.append(subject)

    def fault(self, event: str, subject: str, reason: object) -> None:
        """A warning. While it keeps happening it is logged once a minute, with a count."""
        self.faults[event] += 1
        if isinstance(reason, BaseException):
            reason = f"{type(reason).__name__}: {reason}".removesuffix(": ")
        self.add(event, subject, str(reason)[:300], logging.WARNING)

    def unreported_faults(self) -> Counter[tuple[str, str]]:
        return Counter({kind: each.count for kind, each in self._gathered.items() if each.level >= logging.WARNING})

    def flush(self, now: float) -> None:
        self._quiet_until = {kind: until for kind, until in self._quiet_until.items() if until > now}
        for kind in [kind for kind in self._gathered if kind not in self._quiet_until]:
            gathered = self._gathered.pop(kind)
            log.log(gathered.level, kind[0], count=gathered.count, reason=kind[1], examples=gathered.examples)
            if gathered.level >= logging.WARNING:
                self._quiet_until[kind] = now + FAULT_QUIET_SECONDS
