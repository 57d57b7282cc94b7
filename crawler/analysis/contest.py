"""The results in a served exchange's state folder, for `crawler report` and `crawler export`."""

import contextlib
import sqlite3
from pathlib import Path

from crawler.exchange.server.accuracy import RELATIVE_CRPS
from crawler.exchange.server.accuracy import SCHEMA as ACCURACY_SCHEMA
from crawler.exchange.server.standings import SCHEMA as STANDINGS_SCHEMA
from crawler.runtime.database import Database, has_table, reading

STREAMS_IN_REPORT = 240
MAX_HISTORY = 100_000

EXPORTS = {
    "standings": f"""SELECT rank() OVER (ORDER BY winnings DESC) AS rank, name, code, house AS built_in, winnings,
        subsidy, balance, settlements, horizons, relative_crps FROM exchange_players JOIN (
            SELECT code, total(total) AS winnings, total(subsidy) AS subsidy, sum(settlements) AS settlements,
            count(*) FILTER (WHERE delay > 0) AS horizons FROM exchange_earnings GROUP BY code) USING (code)
        LEFT JOIN (SELECT code, {RELATIVE_CRPS} AS relative_crps FROM exchange_accuracy GROUP BY code) USING (code)
        ORDER BY 1, 2""",
    "horizons": """SELECT name, code, stream, delay, settlements, total - subsidy AS skill, subsidy, total,
        crps / scored AS crps, crowd_crps / scored AS crowd_crps FROM exchange_earnings
        JOIN exchange_players USING (code) LEFT JOIN exchange_accuracy USING (code, stream, delay)
        ORDER BY 1, 2, 3, 4""",
    "balances": """SELECT strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch') AS time, name, code, winnings
        FROM exchange_standings JOIN exchange_players USING (code) ORDER BY 1, 2""",
}


def is_exchange_folder(folder: Path) -> bool:
    """Whether the folder is that of `crawler exchange`, which carries streams and plays none."""
    with reading(folder) as connection:
        return has_table(connection, "exchange_streams") and not has_table(connection, "horizons")


def add_missing_tables(connection: sqlite3.Connection) -> None:
    """Give a reader empty stand-ins for the tables that an exchange has only once this release has served it."""
    connection.execute("PRAGMA query_only = OFF")
    for name, schema in (("exchange_accuracy", ACCURACY_SCHEMA), ("exchange_standings", STANDINGS_SCHEMA)):
        if not has_table(connection, name):
            connection.execute(schema.replace("CREATE TABLE", "CREATE TEMP TABLE"))


def exchange_report(folder: Path) -> str:
    """The leaderboard page as of the exchange's newest point."""
    import numpy as np

    from crawler.exchange.embedded.engine import Engine
    from crawler.exchange.embedded.store import ExchangeStore
    from crawler.exchange.server.leaderboard import overview, render
    from crawler.exchange.settings import ExchangeSettings
    from crawler.runtime.virtual import VirtualDriver

    # An engine loads from a database that it may write to, so it is given a copy.
    with contextlib.closing(Database(None)) as copy:
        with reading(folder) as connection:
            connection.backup(copy.connection)
        settings, clock = ExchangeSettings(**copy.recall("terms"), history=MAX_HISTORY), VirtualDriver(0.0)
        engine = Engine(settings, clock, np.random.default_rng(0))
        ExchangeStore(copy, engine)
        clock.stall(max((stream.times[-1] for stream in engine.streams.values() if stream.times), default=0.0))
        content = overview(engine, copy.connection)
        return render(engine, content, content["names"][:STREAMS_IN_REPORT])
