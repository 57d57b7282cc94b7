"""Every release must open the state of every earlier format, and go on from it."""

import contextlib
import json
import lzma
import pickle
import sqlite3
import subprocess
import sys
import zlib

import numpy as np
import pytest

from crawler.analysis.export import ledger_csv
from crawler.analysis.report import live_report
from crawler.analysis.status import read_status
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.play.checkpoints import Checkpoints
from crawler.runtime.database import FILE_NAME, FORMAT_VERSION, Database
from crawler.runtime.log_aggregator import LogAggregator
from tests.exchange.support import RICH, serving
from tests.faults.kills import audit
from tests.fixtures.make_state import HERE, replay_arguments
from tests.support import crawler

RELEASED_FORMATS = [1]


def unpack(fixture, folder):
    """Put a fixture's database in the folder, and return what was recorded of it."""
    (folder / FILE_NAME).write_bytes(lzma.decompress((HERE / f"{fixture}.xz").read_bytes()))
    return json.loads((HERE / f"{fixture}.json").read_text())


def query(folder, statement, *parameters):
    with contextlib.closing(sqlite3.connect(folder / FILE_NAME)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def resumed(folder, names, strategies=()):
    """The streams' pipelines as a daemon would restore them, and its faults. They are then saved again."""
    assignments, events = [Assignment.model_validate(entry) for entry in strategies], LogAggregator()
    pipelines = {name: Pipeline(name, assignment_for(name, assignments), [70], 0, events.fault) for name in names}
    with contextlib.closing(Database(folder)) as database:
        checkpoints = Checkpoints(database, events)
        for pipeline in pipelines.values():
            assert checkpoints.resume(pipeline)
            checkpoints.keep(pipeline)
        database.save()
    return pipelines, events.faults


@pytest.mark.parametrize("kind", ["embedded", "remote"])
@pytest.mark.parametrize("version", RELEASED_FORMATS)
def test_the_state_of_each_format_is_read_and_played_on(tmp_path, version, kind):
    recorded = unpack(f"format-{version}-{kind}", tmp_path)
    (tmp_path / "write_key").write_text(RICH.reveal())
    assert recorded["settlements"] > 0
    assert recorded.items() <= read_status(tmp_path).items()
    assert f",{recorded['settlements']}," in ledger_csv(tmp_path, "horizons")
    if kind == "embedded":
        assert f"{recorded['balance']:+,.1f}" in live_report(tmp_path)
        logged = crawler("run", "--state-dir", tmp_path, *replay_arguments(tmp_path), "--speed", 900).stderr
        ours, theirs = audit(tmp_path)
        assert ours == theirs > recorded["settlements"]
    else:
        with serving(seed=1) as host:
            (tmp_path / "c.yaml").write_text(f"exchange: {{url: '{host.url}', moved_from: '{recorded['url']}'}}")
            logged = crawler("run", "--state-dir", tmp_path, "--config", tmp_path / "c.yaml", "--duration", 2).stderr
        assert "exchange_reset" in logged
        assert read_status(tmp_path)["settlements"] == recorded["settlements"]
    assert '"error"' not in logged
    assert "checkpoint_" not in logged
    assert logged.count("models_relearned") == 1
    if kind == "embedded":
        again = crawler("run", "--state-dir", tmp_path, *replay_arguments(tmp_path), "--duration", 0.5).stderr
        assert "models_relearned" not in again


def test_format_1_keeps_every_point_and_the_state_of_plugins(tmp_path):
    recorded = unpack("format-1-strategies", tmp_path)
    # The fixture's pickles name the plugin by its path, as a user's do.
    plugin = str(HERE / "counting.py")
    modules = [f"crawler_plugin_{zlib.crc32(path.encode()):08x}".encode() for path in (recorded["plugin"], plugin)]
    ((old,),) = query(tmp_path, "SELECT state FROM checkpoints WHERE stream = 'c.json'")
    strategies = json.loads(json.dumps(recorded["strategies"]).replace(recorded["plugin"], plugin))
    Assignment.model_validate(strategies[2])  # loads the plugin's file
    state = pickle.loads(old.replace(*modules))
    state["members"] = {key.replace(recorded["plugin"], plugin): own for key, own in state["members"].items()}
    moved = pickle.dumps(state, 5)
    query(tmp_path, "UPDATE checkpoints SET checksum = ?, state = ? WHERE stream = 'c.json'", zlib.crc32(moved), moved)
    _, isolated, local = (member["strategy"] for member in state["members"].values())
    calls = [pickle.loads(isolated[0])["tally"].calls, local["tally"].calls]

    for _ in ("migrated", "saved again"):
        pipelines, faults = resumed(tmp_path, recorded["histories"], strategies)
        assert not faults
        for name, pipeline in pipelines.items():
            assert [pipeline.series.times.tolist(), pipeline.series.values.tolist()] == recorded["histories"][name]
            assert np.isfinite(pipeline.forecast()[0].scenarios()).all()
        plugins = pipelines["c.json"].members[1:]
        assert [pickle.loads(member.state()["pickle"])["tally"].calls for member in plugins] == calls


def test_opening_a_format_1_folder_runs_none_of_its_code(tmp_path):
    class Hostile:
        def __reduce__(self):
            return exec, (f"open({str(tmp_path / 'ran')!r}, 'w').close()",)

    recorded = unpack("format-1-strategies", tmp_path)
    member = {"strategy": Hostile(), "next_fit": 0}
    keys = [repr((name, name, None, False, 1)) for name in ("ar", "absent.py")]
    history = (np.arange(3.0), np.ones(3), 3)
    for name, state in {
        "a.json": Hostile(),
        "b.json": {"history": history, "blend": Hostile(), "members": dict.fromkeys(keys, member)},
    }.items():
        pickled = pickle.dumps(state, 5)
        query(tmp_path, "REPLACE INTO checkpoints VALUES (?, ?, ?)", name, zlib.crc32(pickled), pickled)
    pipelines, faults = resumed(tmp_path, recorded["histories"])
    assert not (tmp_path / "ran").exists()
    assert faults == {"checkpoint_damaged": 1}
    assert [pipeline.series.count for pipeline in pipelines.values()] == [0, 3, 115, 115]
    pickle.loads(pickled)
    assert (tmp_path / "ran").exists()


def test_a_kill_in_the_middle_of_a_migration_leaves_the_old_format_whole(tmp_path):
    recorded = unpack("format-1-strategies", tmp_path)
    before = query(tmp_path, "SELECT * FROM checkpoints")
    script = """
import os, pathlib, sys
from crawler.runtime import database, migrations
encode, calls = migrations.encode, iter(range(99))
migrations.encode = lambda state: os._exit(9) if next(calls) == 5 else encode(state)
database.Database(pathlib.Path(sys.argv[1]))
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert (query(tmp_path, "PRAGMA user_version"), query(tmp_path, "SELECT * FROM checkpoints")) == ([(1,)], before)
    pipelines, faults = resumed(tmp_path, recorded["histories"])
    assert ([pipeline.series.count for pipeline in pipelines.values()], faults) == ([115] * 4, {})
    assert query(tmp_path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
