"""Checkpoints are rare, yet a crash costs no point."""

import numpy as np
import pytest

from tests.support import START, World, make_recording

QUICK = {"strategies": [{"use": ["last"]}], "streams": {"delays": [70]}}


@pytest.mark.parametrize(("history", "most_saves"), [(20, 70), (2048, 3)])
def test_a_pipeline_is_saved_before_the_exchange_drops_its_points(tmp_path, history, most_saves):
    recordings, exchange = [make_recording("a.json", np.arange(900.0), start=START)], {"history": history, "rivals": []}
    world, saves = World(recordings, QUICK, tmp_path, exchange=exchange), set()
    world.crawler.on_forecast.append(lambda *_: saves.add(world.crawler.context.streams["a.json"].saved_count))
    world.run(600 * 60 + 30).database.save()
    world.database.close()
    world = World(recordings, QUICK, tmp_path, start=START + 600 * 60 + 40, exchange=exchange).run(10)
    assert world.crawler.context.streams["a.json"].pipeline.series.values.tolist() == list(range(601))
    assert 2 <= len(saves) <= most_saves
    world.close()
