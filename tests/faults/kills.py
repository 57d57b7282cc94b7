"""Kills a real daemon, again and again, and audits the folder that it leaves."""

import contextlib
import json
import random
import signal
import sqlite3
import subprocess
import time
from collections import Counter

import numpy as np

from crawler.runtime.database import FILE_NAME, has_table
from tests.support import write_csv

# Saving without a pause, and checkpoints too, puts many of the kills inside a transaction.
BUSY_DAEMON = """
import sys
from crawler.cli import main
from crawler.play import checkpoint_schedule, crawler
from crawler.service import saving
saving.SAVE_SECONDS, saving.ROUTINE_SECONDS, checkpoint_schedule.LOCAL_CHECKPOINT_SECONDS = 0.005, 0, 0
checkpoint = crawler.Crawler.checkpoint_job
crawler.Crawler.checkpoint_job = lambda self: crawler.Job("checkpoint", checkpoint(self).run, 1)
main(sys.argv[1:])
"""
AHEAD_OF_THE_EXCHANGE = """SELECT count(*) FROM horizons LEFT JOIN
    (SELECT * FROM exchange_earnings WHERE code NOT IN (SELECT code FROM exchange_players WHERE house)) AS paid
    USING (stream, delay) WHERE horizons.settlements > coalesce(paid.settlements, 0)
    OR (horizons.settlements = paid.settlements AND horizons.total != paid.total)"""
UNBALANCED = """SELECT count(*) FROM exchange_players WHERE
    abs(balance - (SELECT total(total) FROM exchange_earnings WHERE code = exchange_players.code)) > 1e-6"""


def busy_daemon(folder, python):
    """The command for a daemon that replays three streams quickly, with its state in `folder / "state"`."""
    rng = np.random.default_rng(0)
    files = [write_csv(folder / f"{name}.csv", rng.poisson(5, 4000)) for name in "abc"]
    (folder / "c.yaml").write_text("exchange: {rivals: [baseline], delays: [70, 310]}\nbankroll: {policy: everything}")
    options = ["--config", folder / "c.yaml", "--state-dir", folder / "state", "--speed", 1200, "--replay", *files]
    return [python, "-c", BUSY_DAEMON, "run", *map(str, options)]


def audit(state):
    """Asserts that the database is consistent. Returns the settlements in the ledger and on the exchange."""
    if not (state / FILE_NAME).exists():
        return 0, 0
    with contextlib.closing(sqlite3.connect(state / FILE_NAME)) as connection:

        def one(query):
            return connection.execute(query).fetchone()[0]

        assert one("PRAGMA integrity_check") == "ok"
        if not has_table(connection, "horizons"):
            return 0, 0
        assert not one(AHEAD_OF_THE_EXCHANGE), "the ledger holds pay that the exchange does not"
        assert not one(UNBALANCED), "a balance is not the sum of its earnings"
        assert abs(one("SELECT total(balance) FROM exchange_players")) < 1e-6, "credit was made or lost"
        theirs = "SELECT total(settlements) FROM exchange_earnings JOIN exchange_players USING (code) WHERE NOT house"
        return one("SELECT total(settlements) FROM horizons"), one(theirs)


def kill_repeatedly(command, state, kills, seed=0):
    """One kill in three falls in the start-up. Returns counts of what happened."""
    rng, counts, settled, start_up = random.Random(seed), Counter(), (0, 0), 2.0
    for turn in range(kills):
        began = time.monotonic()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
            lines = []
            if turn % 3 == 0:
                time.sleep(rng.uniform(0.2, 1) * start_up)
            else:
                while (line := daemon.stderr.readline()) and '"started"' not in line:
                    lines.append(line)
                start_up = min(time.monotonic() - began, 5)
                time.sleep(rng.uniform(0, 0.8))
            daemon.kill()
            lines += daemon.stderr.readlines()
        finished = any("replay_finished" in line for line in lines)
        assert daemon.returncode == -signal.SIGKILL or finished, "".join(lines)
        assert not [line for line in lines if _is_a_warning(line)], "".join(lines)
        before, settled = settled, audit(state)
        assert settled[0] >= before[0], "the ledger went back"
        assert settled[1] >= before[1], "the exchange went back"
        counts.update(kills=1, in_start_up=turn % 3 == 0, after_new_pay=settled[1] > before[1])
    done = subprocess.run([*command, "--duration", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ours, theirs = audit(state)
    assert ours == theirs > settled[1], "after a clean stop the ledger is not level with the exchange"
    return {**counts, "settlements": int(ours)}


def _is_a_warning(line):
    return "Traceback" in line or (line.endswith("}\n") and json.loads(line)["level"] in ("warning", "error"))
