"""How long the details of a stream are kept once it has gone."""

from collections.abc import Container, Iterable

from crawler.runtime.database import Database

RETENTION_SECONDS = 14 * 86400.0
REVIEW_SECONDS = 3600.0


class AbsenceTracker:
    """A stored record of since when each stream has been missing."""

    def __init__(self, database: Database, topic: str) -> None:
        self._database, self._topic = database, topic
        self._since: dict[str, float] = database.recall(topic) or {}
        self._reviewed_at = 0.0

    def overdue(self, known: Iterable[str], present: Container[str], now: float) -> set[str]:
        """The known streams that have been gone too long. It checks once an hour, and in between returns none."""
        if now - self._reviewed_at < REVIEW_SECONDS:
            return set()
        self._reviewed_at = now
        since = {name: self._since.get(name, now) for name in known if name not in present}
        if since != self._since:
            self._since = since
            self._database.note(self._topic, since)
        return {name for name, time in since.items() if now - time >= RETENTION_SECONDS}
