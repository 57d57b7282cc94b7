"""The state folder under kills, a full disk, damage, reloads and the passing of time."""

import asyncio
import contextlib
import resource
import signal
import sqlite3
import sys

import numpy as np
import pytest

from crawler.analysis.status import read_status
from crawler.config import Config
from crawler.game.names import RETIRED
from crawler.runtime.database import FILE_NAME
from crawler.runtime.retention import RETENTION_SECONDS, REVIEW_SECONDS
from tests.exchange.support import logged, process
from tests.faults.kills import audit, busy_daemon, kill_repeatedly
from tests.faults.simulation.day import Day
from tests.support import START, World, crawler, make_recording


def walk(name, rows=300):
    return make_recording(name, np.random.default_rng(0).normal(size=rows).cumsum(), start=START - 6000)


def test_kill_9_at_any_moment_leaves_a_consistent_database(tmp_path):
    assert kill_repeatedly(busy_daemon(tmp_path, sys.executable), tmp_path / "state", kills=3)["settlements"] > 0


def test_on_a_full_disk_it_plays_on_and_then_saves_all_and_a_second_daemon_is_refused(tmp_path):
    state, arguments = tmp_path / "state", busy_daemon(tmp_path, sys.executable)[3:]
    with process(*arguments, "--speed", 120) as daemon:
        logged(daemon, "rewards")
        second = crawler(*arguments, check=False)
        assert (second.returncode, "Another daemon" in second.stderr) == (1, True)
        # No file of the process may grow, or be written past its first byte.
        limits = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        logged(daemon, "save_failed")
        saved = audit(state)
        daemon.send_signal(signal.SIGHUP)
        logged(daemon, "reloaded")
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, limits)
        daemon.terminate()
        settlements = logged(daemon, "summary")["settlements"]
        assert daemon.wait() == 0
    assert saved[0] < settlements <= audit(state)[0] == audit(state)[1]


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    World([walk("a.json")], folder=tmp_path).run(300).close()
    path = tmp_path / FILE_NAME
    content = path.read_bytes()
    path.write_bytes(content := content[:8192] + bytes(len(content) - 8192))
    done = crawler("run", "--state-dir", tmp_path, "--duration", 1, check=False)
    assert (done.returncode, "malformed" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert path.read_bytes()[100:] == content[100:]


@pytest.mark.parametrize("damage", ["state = substr(state, 9)", "checksum = 0", "state = x'', checksum = 0"])
def test_a_damaged_checkpoint_is_rebuilt_from_history_and_the_ledger_is_intact(tmp_path, damage):
    world = World([walk("a.json")], folder=tmp_path).run(600)
    world.close()
    with contextlib.closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection, connection:
        connection.execute(f"UPDATE checkpoints SET {damage}")
    again = World([walk("a.json")], folder=tmp_path, start=world.driver.now())
    assert again.records == world.records
    again.run(300)
    assert again.events.faults == {"checkpoint_damaged": 1}
    assert again.crawler.context.streams["a.json"].pipeline.series.count >= 115


def test_a_model_that_keeps_failing_is_learned_again():
    world = World([walk("a.json")]).run(300)
    world.crawler.context.streams["a.json"].pipeline.combiner = None
    before = world.records["a.json", 70].submissions
    assert world.run(300).records["a.json", 70].submissions >= before + 3
    assert world.events.faults == {"stream_failed": 2}


def test_a_reload_keeps_what_was_learned():
    plain, reloaded = (World([walk("a.json")]).run(1200) for _ in range(2))
    changed = {"streams": {"min_budget": 0.5}, "strategies": [{"match": "b", "use": ["kde"]}]}
    reloaded.crawler.adopt(Config.model_validate(changed).plan())
    assert reloaded.run(600).records == plain.run(600).records


def test_streams_do_not_lapse_while_the_machine_sleeps():
    world = World([walk("a.json", rows=101)]).run(100)
    world.driver.stall(7 * 86400)
    assert "a.json" in world.run(100).engine.streams
    for _ in range(5):
        world.driver.stall(86400)
        world.run(1)
    assert "a.json" not in world.engine.streams


def test_a_full_disk_at_start_is_named_and_worth_a_restart(tmp_path):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))

    done = crawler("run", "--state-dir", tmp_path, "--duration", 1, check=False, preexec_fn=fill)
    assert (done.returncode, FILE_NAME in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_on_the_embedded_exchange_old_rows_go_and_totals_stay(tmp_path):
    world = World([walk("gone.json", rows=110)], folder=tmp_path).run(900)
    before, balance = world.crawler.context.ledger.totals(), world.player.balance
    submissions = sum(record.submissions for record in world.records.values())
    world.engine.remove(world.engine.streams["gone.json"])
    for turn, wait in enumerate([0, RETENTION_SECONDS - 999, *[REVIEW_SECONDS] * 3]):
        assert (RETIRED in world.records) == (turn > 2)
        world.close()
        world = World([], folder=tmp_path, start=world.driver.now() + wait).run(100)
    world.close()
    status = read_status(tmp_path)
    assert (status["settlements"], status["submissions"]) == (before.settlements, submissions)
    assert status["balance"] == balance == pytest.approx(status["skill"])
    assert before.settlements > 0
    with contextlib.closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        assert "gone.json" not in "\n".join(connection.iterdump())


@pytest.mark.parametrize("faults", [["gap"], ["back_empty"]])
def test_over_the_network_old_rows_go_and_totals_stay(faults):
    class Later(Day):
        """A simulation that runs on past the retention period."""

        async def inject_faults(self):
            await super().inject_faults()
            self.market.end("wild.json")
            ledger = self.machine.crawler.context.ledger
            for name, source in self.market.sources.items():
                source.due += RETENTION_SECONDS + 5 * REVIEW_SECONDS
                self.market.engine.open_stream(name, "sponsor").touched = source.due
            await asyncio.sleep(60)
            before = ledger.totals()
            for wait in (REVIEW_SECONDS, RETENTION_SECONDS, *[REVIEW_SECONDS] * 3):
                self.market.slept += wait
                for job in self.market.host.jobs:
                    await job.run()
                await asyncio.sleep(60)
            assert ledger.totals() == pytest.approx(before)
            assert ledger.entries[RETIRED].settlements > 0
            await self.machine.save()
            # The report's sample of streams has a fixed size, and is drawn again at a pace of its own.
            dump = self.machine.database.connection.iterdump()
            assert not [row for row in dump if "wild.json" in row and "traced_" not in row]

    broken = Later(1, pace=1, only=faults).run().broken
    # The check of the ledger goes by horizon, so it cannot follow the sums of an exchange that was lost.
    assert not [line for line in broken if faults == ["gap"] or not line.startswith("ledger")]
