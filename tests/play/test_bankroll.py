import numpy as np
import pytest

from crawler.game.names import Horizon
from crawler.play import edge
from crawler.play.ledger import LedgerEntry
from tests.support import START, World, make_recording

HORIZON = Horizon("s.json", 70)


def against(rival, rows, rules="nearest", streams=("s.json",), **exchange):
    """Noise of deviation 1, and one rival: `rival(row, value two rows on)` gives its scenarios."""
    values = np.random.default_rng(0).standard_normal(rows + 202).round(1)
    recordings = [make_recording(name, values[:-2], start=START - 12_000 + 0.5) for name in streams]
    world = World(recordings, exchange={"rivals": [], "delays": [70], "rules": rules, **exchange})
    world.engine.join("rival", "Rival", built_in=True)

    def answer(stream):
        row = len(stream.times) - 1
        world.engine.submit("rival", stream.pools[70].horizon, rival(row - 200, values[row + 2]))

    world.engine.on_arrival.append(answer)
    return world


def insider(row, coming):
    return np.linspace(coming - 0.3, coming + 0.3, 225).round(1)


def clueless(row, coming):
    return np.linspace(-12, 12, 225)


@pytest.mark.parametrize("rules", ["nearest", "classic"])
def test_it_leaves_a_losing_horizon_and_returns_when_the_shadow_wins(rules):
    world = against(lambda row, coming: (insider if row < 400 else clueless)(row, coming), 700, rules)
    assert not world.run(60 * 100).playing()
    lost = world.player.balance
    assert -40 < lost < 0
    assert not world.run(60 * 290).playing()
    assert world.player.balance == lost
    assert world.run(60 * 300).playing() == {HORIZON}
    assert world.player.balance > 30


def test_bad_luck_seldom_ends_a_winning_horizon():
    rng, left = np.random.default_rng(0), 0
    for _ in range(200):
        record, losing = LedgerEntry(playing=True), False
        for pay in rng.choice([-1, 1], 300, p=[0.45, 0.55]):
            edge.observe(record, pay, 1, overlap=2)
            losing |= edge.is_losing(record, 1.5)
        left += losing
    assert left < 12


def test_it_stays_within_a_small_credit_even_if_everything_loses():
    names = [f"{number}.json" for number in range(30)]
    world = against(insider, 300, streams=names, credit=60)
    assert 4 <= len(world.run(60).playing()) < 30
    for _ in range(28):
        assert world.run(600).player.balance > -60


def test_under_classic_it_sees_that_the_crowd_misses_the_grid():
    world = against(lambda row, coming: np.linspace(-2, 2, 225) + 0.00123, 200, "classic").run(60 * 190)
    crowd = world.crawler.context.streams["s.json"].horizons[70].crowd
    assert crowd.rivals == 1
    assert crowd.presence[-1] < 0.3
