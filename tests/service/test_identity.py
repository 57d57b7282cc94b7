"""`crawler key`, `crawler withdraw`, and whose ledger a state folder holds."""

import json
import stat

import muid
import pytest

from crawler.errors import InputError
from crawler.exchange.settings import ExchangeSettings
from crawler.game.keys import expected_attempts
from crawler.game.names import Horizon
from crawler.service.identity import claim_ledger
from tests.exchange.support import ALICE, BOB, Host, logged, process
from tests.support import World, crawler, make_recording


def test_a_key_is_mined_once_kept_private_and_never_overwritten(tmp_path):
    done = crawler("key", "--state-dir", tmp_path / "new", "--difficulty", 8, "--json")
    path, shown = tmp_path / "new/write_key", json.loads(done.stdout)
    secret = path.read_text().strip()
    assert (muid.animal(secret), muid.difficulty(secret) >= 8) == (shown["name"], True)
    assert (stat.S_IMODE(path.stat().st_mode), secret in done.stdout + done.stderr) == (0o600, False)
    assert shown["code"] in crawler("key", "--state-dir", tmp_path / "new").stdout
    assert "never overwritten" in crawler("key", "--out", path, "--difficulty", 14, check=False).stderr
    assert path.read_text().strip() == secret


def test_mining_shows_progress_and_an_estimate(tmp_path):
    assert expected_attempts(12) == pytest.approx(4.0e10, rel=0.05)
    with process("key", "--out", tmp_path / "k", "--difficulty", 14) as miner:
        assert "on average" in miner.stderr.readline()
        miner.send_signal(2)
        assert miner.wait() == 1
    assert not list(tmp_path.glob("k*"))


def test_a_folder_keeps_to_one_key_on_one_exchange(tmp_path):
    world, first, second = World([make_recording("a.json", range(9))]), "https://a.example", "https://b.example"

    def claim(key=ALICE, **exchange):
        claim_ledger(world.database, tmp_path, key, ExchangeSettings(**exchange))

    claim(BOB, url=second), claim(url=first)
    world.run(100).database.save()
    for mixed in ({"key": BOB, "url": first}, {}, {"url": second}):
        with pytest.raises(InputError, match="holds the ledger of"):
            claim(**mixed)
    claim(url=second, moved_from=first), claim(url=second)


def test_withdrawing_lasts_with_or_without_the_daemon_until_it_is_undone(tmp_path):
    (tmp_path / "c.yaml").write_text("exchange: {demo: [simulations], rivals: [], delays: [9, 99]}\nstate_dir: .")
    config = ("--config", tmp_path / "c.yaml")

    def playing():
        host = Host(folder=tmp_path, delays=[9, 99])
        host.database.close()
        return {
            pool.horizon for stream in host.engine.streams.values() for pool in stream.pools.values() if pool.newest
        }

    with process("run", *config) as daemon:
        logged(daemon, "summary")
        assert "No horizon" in crawler("withdraw", "dye", *config, check=False).stderr
        assert "Horizons left: 2" in crawler("withdraw", "die.json", *config).stdout
        daemon.terminate()
        daemon.wait()
    assert "Horizons left: 3" in crawler("withdraw", "99::three*", "--state-dir", tmp_path).stdout
    left = {Horizon("die.json", 9), Horizon("die.json", 99), Horizon("three_body_x.json", 99)}
    assert (playing() & left, Horizon("three_body_x.json", 9) in playing()) == (set(), True)
    with process("run", *config) as daemon:
        logged(daemon, "summary")
        crawler("withdraw", "--undo", "die", *config)
        while "9::die.json" not in logged(daemon, "horizons_entered")["examples"]:
            pass
        daemon.terminate()
        daemon.wait()
    assert playing() & left == {Horizon("die.json", 9), Horizon("die.json", 99)}
