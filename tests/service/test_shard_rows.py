import pytest

from crawler.analysis.status import read_status
from crawler.game.shards import Shard
from crawler.runtime.database import Database
from crawler.service.shard_rows import drop_other_shards_rows
from tests.support import World, make_recording


@pytest.mark.parametrize("shard", [Shard(1, 2), Shard(2, 2)], ids=["first", "second"])
def test_a_folder_that_played_everything_counts_only_its_shards_streams(tmp_path, shard):
    names = [f"{letter}.json" for letter in "abcdefgh"]
    config = {"strategies": [{"use": ["last"]}]}
    world = World([make_recording(name, range(9)) for name in names], config, tmp_path, exchange={"delays": [70]})
    world.run(500).close()
    own = [earned for horizon, earned in world.player.earnings.items() if shard.holds(horizon.stream)]
    assert 0 < len(own) < len(names)
    database = Database(tmp_path)
    drop_other_shards_rows(database, shard)
    database.close()
    status = read_status(tmp_path)
    assert (status["streams"], status["strategies"][0]["horizons"]) == (len(own), len(own))
    assert status["settlements"] == sum(each.settlements for each in own)
    assert status["skill"] == pytest.approx(sum(each.skill for each in own))
