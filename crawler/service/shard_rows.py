"""Keeps a shard's ledger to its own streams, in a folder that has played others."""

import structlog

from crawler.game.names import RETIRED
from crawler.game.shards import Shard
from crawler.play.strategy_scores import has_scores, write_scores
from crawler.runtime.database import Database
from crawler.runtime.queries import select

log = structlog.get_logger()


def drop_other_shards_rows(database: Database, shard: Shard) -> None:
    """Delete the rows that another shard now counts. Their pay stays on the exchange, and their histories here."""
    connection = database.connection
    streams = [row["stream"] for row in select(connection, "horizons", "SELECT DISTINCT stream FROM horizons")]
    others = [name for name in streams if name != RETIRED.stream and not shard.holds(name)]
    with connection:
        for name in others:
            connection.execute("DELETE FROM horizons WHERE stream = ?", [name])
            if has_scores(connection):
                write_scores(connection, name, ())
        if streams and not shard.holds(RETIRED.stream):
            connection.execute(
                "UPDATE horizons SET total = 0, subsidy = 0, settlements = 0 WHERE stream = ?", [RETIRED.stream]
            )
    if others:
        log.info("streams_handed_over", count=len(others), examples=others[:3])
