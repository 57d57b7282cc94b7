import numpy as np

from tests.support import START, World, make_recording

QUICK = {"strategies": [{"use": ["kde"]}], "streams": {"delays": [70]}}
PAST = 3000


def noise(count, seed=0, level=30.0):
    return level + np.random.default_rng(seed).normal(0, 2, count)


def watching(values, rule=None, folder=None, after=0, **watch):
    """A world that watches a stream of minutes, whose first PAST values lie before START."""
    recordings = values if isinstance(values, list) else [make_recording("cpu.json", values, start=START - 60 * PAST)]
    config = QUICK | {"watch": {"include": "*", "alerts": [rule] if rule else [], **watch}}
    world = World(recordings, config, folder, start=START + after, exchange={"rivals": []})
    world.watcher, world.changes = world.crawler.watcher, []
    world.watcher.alerts.on_change.append(lambda alert: world.changes.append(alert.as_json()))
    return world


def minute(time):
    return round((time - START) / 60)
