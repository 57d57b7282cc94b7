"""Keeps a replay, whose clock may run far ahead, from spoiling the state of live play."""

from pathlib import Path

import structlog

from crawler.exchange.embedded.engine import Engine
from crawler.runtime.database import FILE_NAME, Database, has_table, read_note, reading

log = structlog.get_logger()

SUBFOLDER = "replay"


def replay_folder(folder: Path) -> Path:
    """Where a replay keeps its state: in the state folder, or in a subfolder if that has been used for live play."""
    if not (folder / FILE_NAME).exists():
        return folder
    with reading(folder) as connection:
        is_used = has_table(connection, "notes") and any(read_note(connection, each) for each in ("player", "terms"))
        return folder / SUBFOLDER if is_used and not read_note(connection, "replay") else folder


def end_replay(database: Database, engine: Engine) -> None:
    """Before live play in a replay's folder, remove whatever the replay left in the future."""
    if not (replay := database.recall("replay")):
        return
    database.note("replay", None)
    if (ahead := replay["clock"] - engine.clock.now()) > 0:
        replayed = [engine.streams[name] for name, *_ in replay["contents"] if name in engine.streams]
        for stream in replayed:
            engine.remove(stream)
        engine.discard_the_future()
        log.warning("replay_discarded", streams=len(replayed), hours_ahead=round(ahead / 3600, 1))
