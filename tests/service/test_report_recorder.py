import numpy as np
import pytest

from crawler.analysis.report_data import read_report_data
from crawler.config import Config
from crawler.exchange.feeds.replay import Replay
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from crawler.service.report_recorder import ReportRecorder
from tests.exchange.support import RICH, Host, client
from tests.support import START, make_recording


def test_each_sample_of_a_rival_on_another_host_is_its_balance_at_that_time():
    driver, rng, database = VirtualDriver(START), np.random.default_rng(0), Database(None)
    host = Host(driver, z_streams=False, delays=[2], rivals=["baseline"])
    exchange = client(host.api, driver, RICH, database, requests_per_second=500)
    plan = Config.model_validate({"strategies": [{"use": ["kde"]}], "bankroll": {"policy": "everything"}}).plan()
    crawler = Crawler(plan, driver, rng, exchange, database, InlineWorkers(), LogAggregator())
    recorder, truth = ReportRecorder(crawler, database, RICH.animal, ()), [(0, 0)]

    def note_rival(*_):
        (rival,) = (each for each in host.engine.players.values() if each.built_in)
        truth.append((driver.now(), rival.balance))

    host.engine.on_settlement.append(note_rival)
    replay = Replay(host.engine, [make_recording("a.json", rng.normal(size=200), every=3, start=START - 89.1)])
    jobs = [replay.job(every=0), *host.jobs, *crawler.jobs(), recorder.job(), recorder.leaderboard_job(exchange)]

    async def play():
        await driver.drive(jobs, START + 200)
        await crawler.stop()

    driver.run(play())
    database.save()
    data, (times, balances) = read_report_data(database.connection), np.array(truth).T
    recorded = data.balances["Sponsor's baseline"]
    known = np.isfinite(recorded)
    assert len(set(recorded[known])) >= 10
    assert recorded[known] == pytest.approx(balances[times.searchsorted(data.times[known], "right") - 1])
