import numpy as np
import pytest

from crawler.exchange.interface import Listing, Refused
from crawler.service.health import HealthMonitor
from crawler.service.report_recorder import ReportRecorder
from tests.support import World, make_recording


class HostileHost:
    """A host that lists a stream with a nasty name, and refuses another with nasty words."""

    NASTY = '=HYPERLINK("x");<img src=http://127.0.0.1:9/x>\x1b[2J[bold]$x$'

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def streams(self):
        return await self._client.streams() | {self.NASTY: Listing(1.0)}

    async def submit(self, horizon, scenarios, stale_at):
        if horizon.stream == "refused.json":
            raise Refused(self.NASTY)
        await self._client.submit(horizon, scenarios, stale_at)


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    """A world that has played for two hours as the daemon would, and left its state in `folder`."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("played")
    names = ["-wave.json", "refused.json", "excluded.json", "z2~a~b~70.json"]
    recordings = [make_recording(name, np.sin(np.arange(130) / 5) + 0.1 * rng.standard_normal(130)) for name in names]
    members = ["ar", {"strategy": "kde", "label": "_<i>$k$"}]
    config = {"streams": {"exclude": "excluded"}, "strategies": [{"use": members}]}
    world = World(recordings, config, folder, wrap=HostileHost, exchange={"delays": [70, 910]})
    world.database.note("player", {"name": "Us", "code": "us", "url": None})
    report_recorder, health = (
        ReportRecorder(world.crawler, world.database, "Us", ()),
        HealthMonitor(world.crawler, world.database),
    )
    world.jobs += [report_recorder.job(), health.job()]
    world.run(7200)
    health.record_warning(
        {"event": "submission_refused", "reason": HostileHost.NASTY, "examples": ["70::refused.json"]}
    )
    report_recorder.record_sample()
    health.check(running=False)
    world.close()
    world.folder, world.nasty = folder, HostileHost.NASTY
    return world
