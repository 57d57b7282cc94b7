"""A fast replay and live play in one state folder."""

import time

import numpy as np

from crawler.exchange.embedded.point_store import read_points
from crawler.runtime.database import reading
from tests.support import crawler, write_csv


def test_a_fast_replay_leaves_nothing_in_the_future_of_live_play(tmp_path):
    file, state = write_csv(tmp_path / "a.csv", np.arange(640) % 7, every=600), tmp_path / "state"
    common = "exchange: {rivals: [baseline]}\nstrategies: [{use: [last]}]\nstate_dir: state\n"
    (tmp_path / "c.yaml").write_text(common + "feeds: [{name: a, command: [echo, '9'], every: 0.5}]\n")
    run = ["run", "--config", tmp_path / "c.yaml", "--duration"]

    def column(query):
        with reading(state) as connection:
            return [row[0] for row in connection.execute(query)]

    def points():
        with reading(state) as connection:
            return {name: (times, values) for name, times, values in read_points(connection)}

    crawler(*run, 1, "--replay", file, "--speed", 100_000)
    assert max(points()["a.json"][0]) > time.time() + 3600
    assert "replay_discarded" in crawler(*run, 1.5).stderr
    assert str(state / "replay") in crawler(*run, 0.5, "--replay", file, "--speed", 100_000).stderr
    assert set(points()["a.json"][1]) == {9}
    latest = column("SELECT live_at - delay FROM exchange_entries")
    latest += [stamp for times, _ in points().values() for stamp in times]
    assert time.time() - 600 < min(latest) <= max(latest) <= time.time()
