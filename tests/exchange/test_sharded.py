"""Two shards with one key, through the client and the server's routes."""

from collections import Counter

import numpy as np
import pytest

from crawler.exchange.feeds.replay import Replay
from crawler.exchange.sharded import ShardedExchange
from crawler.game.shards import Shard
from crawler.play.context import Plan
from crawler.play.crawler import Crawler
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.runtime.workers import InlineWorkers
from tests.exchange.support import RICH, Host, client
from tests.support import START, crawler, make_recording

STREAMS = 20


def play(seconds, insider=False, **settings):
    """Returns the exchange, both shards' ledgers and the lowest balance."""
    driver, rng = VirtualDriver(START), np.random.default_rng(0)
    host = Host(driver, z_streams=False, delays=[70, 130], rivals=[] if insider else ["baseline"], **settings)
    recordings = {
        f"s{n}.json": make_recording(f"s{n}.json", rng.standard_normal(200), start=START - 2999) for n in range(STREAMS)
    }
    engine, balances = host.engine, [0.0]

    def answer(stream):
        for ahead, pool in enumerate(stream.pools.values(), 2):
            coming = recordings[stream.name].values[len(stream.times) - 1 + ahead]
            engine.submit("insider", pool.horizon, np.full(225, coming))
        balances.extend(player.balance for player in engine.players.values() if not player.built_in)

    if insider:
        engine.join("insider", "Insider", built_in=True)
        engine.on_arrival.append(answer)
    shards = []
    for number in (1, 2):
        database = Database(None)
        exchange = ShardedExchange(client(host.api, driver, RICH, database, requests_per_second=500), Shard(number, 2))
        shards.append(Crawler(Plan(), driver, rng, exchange, database, InlineWorkers(), LogAggregator()))

    async def main():
        jobs = [
            Replay(engine, list(recordings.values())).job(every=0),
            *(job for shard in shards for job in shard.jobs()),
        ]
        await driver.drive(jobs, START + seconds)
        for shard in shards:
            await shard.stop()
            await shard.sync_rewards()

    driver.run(main())
    return engine, [shard.context.ledger for shard in shards], min(balances)


def test_two_shards_cover_each_horizon_exactly_once():
    engine, ledgers, _ = play(630)
    played = Counter(horizon for ledger in ledgers for horizon, each in ledger.entries.items() if each.submissions)
    assert played == Counter(pool.horizon for stream in engine.streams.values() for pool in stream.pools.values())
    assert all(len(ledger.entries) >= 10 for ledger in ledgers)
    assert sum(ledger.totals().total for ledger in ledgers) == pytest.approx(engine.players[RICH.code].balance)


def test_together_they_stay_within_the_keys_credit_although_every_bet_loses():
    _, _, lowest = play(3000, insider=True, credit=60)
    assert -60 < lowest < -20


def test_the_split_is_even_and_stable():
    names = [f"stream_{number}.json" for number in range(4000)]
    assert [sum(map(Shard(number, 4).holds, names)) for number in (1, 2, 3, 4)] == pytest.approx([1000] * 4, rel=0.1)
    # The first eight bytes of the name's SHA-256, as sha256sum gives them.
    assert Shard(0xA92EE4C43484022D % 1000 + 1, 1000).holds("die.json")


@pytest.mark.parametrize(
    ("config", "shard", "cause"),
    [("{}", "1/2", "exchange.url"), ("exchange: {url: 'http://127.0.0.1:9'}", "1/2", "one key"), ("{}", "3/2", "2/4")],
)
def test_a_shard_that_cannot_work_is_refused(tmp_path, config, shard, cause):
    (tmp_path / "c.yaml").write_text(config)
    done = crawler("run", "--config", tmp_path / "c.yaml", "--shard", shard, check=False)
    assert done.returncode == 2
    assert cause in done.stderr
