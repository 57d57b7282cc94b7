"""What the exchange stores, against what it holds in memory."""

import sqlite3

import numpy as np
import pytest

from crawler.exchange.embedded import point_store
from crawler.exchange.embedded.client import EmbeddedClient
from crawler.exchange.embedded.factory import create_exchange
from crawler.exchange.settings import ExchangeSettings
from crawler.game.names import Horizon
from crawler.runtime.database import Database, Urgency
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from tests.support import START


def opened(folder, clock):
    database, settings = Database(folder), ExchangeSettings(history=300, rivals=())
    return database, create_exchange(settings, clock, np.random.default_rng(0), InlineWorkers(), database)[0]


def points(engine):
    return {name: (list(stream.times), list(stream.values)) for name, stream in engine.streams.items()}


class FullDisk:
    """A part whose write fails on demand, after the others have written."""

    is_full = False

    def write(self, connection):
        if self.is_full:
            raise sqlite3.OperationalError("database or disk is full")

    def written(self):
        pass


@pytest.mark.parametrize("seed", range(6))
def test_a_restart_finds_the_points_of_the_last_save_and_the_log_stays_short(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(point_store, "MAX_FOLDED_AT_ONCE", 2)
    monkeypatch.setattr(point_store, "MIN_LOGGED", 0)
    monkeypatch.setattr(point_store, "LOGGED_PER_STREAM", 30)
    rng, clock, disk = np.random.default_rng(seed), VirtualDriver(START), FullDisk()
    (database, engine), saved, lengths = opened(tmp_path, clock), {}, []
    database.attach(disk, "")
    for _ in range(400):
        for name in rng.choice([f"{each}.json" for each in "abcde"], 3):
            if name in engine.streams and rng.random() < 0.02:
                engine.remove(engine.streams[name])
            for _ in range(rng.choice([0, 1, 5, 310], p=[0.1, 0.6, 0.29, 0.01])):
                clock.stall(1)
                engine.publish(engine.open_stream(str(name), "owner"), rng.normal())
        disk.is_full = rng.random() < 0.2
        if rng.random() < 0.8 and database.try_to_save(lambda *fault: None):
            saved = points(engine)
            lengths.append(
                database.connection.execute("SELECT total(length(times)) / 8 FROM exchange_log").fetchone()[0]
            )
        if rng.random() < 0.1:
            database.close()
            database, engine = opened(tmp_path, clock)
            database.attach(disk, "")
            assert points(engine) == saved
    assert 100 < max(lengths) < 300
    database.close()


@pytest.mark.parametrize("up_to", [Urgency.PROMPT, Urgency.AT_STOP])
def test_a_crash_keeps_every_entry_but_the_local_players_submissions(tmp_path, up_to):
    database, engine = opened(tmp_path, clock := VirtualDriver(START))
    engine.open_stream("a.json", "owner")
    EmbeddedClient(engine, "local", "Local")
    engine.join("remote", "Remote")
    engine.submit("local", left := Horizon("a.json", 310), np.zeros(225))
    database.save()
    engine.cancel("local", left)
    for code in ("local", "remote"):
        engine.submit(code, Horizon("a.json", 70), np.zeros(225))
    database.save(up_to)
    database.close()
    database, engine = opened(tmp_path, clock)
    pools = engine.streams["a.json"].pools
    assert (set(pools[70].newest), pools[310].newest) == ({"remote", "local"} if up_to else {"remote"}, {})
    database.close()
