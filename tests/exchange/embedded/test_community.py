import numpy as np
import pytest
from scipy import stats
from structlog.testing import capture_logs

from crawler.game.names import Horizon, z1_parent, z_name
from crawler.game.percentile import percentile, z_score
from strategies.distribution import even_levels
from strategies.morton import unfold
from tests.exchange.support import FLAT, Host
from tests.support import START, World, make_recording, vectors


def test_names_match_the_reference_except_that_inner_dots_are_kept():
    for case in vectors("zcurve")["names"]:
        expected = "z1~x.y~3555.json" if case["names"] == ["x.y.json"] else case["out"]
        assert z_name(case["names"], case["delay"]) == expected
    assert (z1_parent("z1~a~70.json"), z1_parent("z2~a~b~70.json")) == (Horizon("a.json", 70), None)


@pytest.mark.parametrize("law", [stats.norm(1e6, 3), stats.t(4), stats.poisson(2), stats.randint(0, 2)], ids=range(4))
def test_the_percentile_under_the_true_law_is_uniform_out_to_the_tails(law):
    rng, scenarios = np.random.default_rng(0), law.ppf(even_levels(225))
    values = law.rvs(40_000, random_state=rng).tolist()
    z = np.array([z_score(percentile("nearest", [scenarios], value, rng.random()).level) for value in values])
    assert stats.kstest(z, "norm").statistic < 0.01
    assert np.mean(np.abs(z) > 3) == pytest.approx(0.0027, rel=0.5)


@pytest.mark.parametrize("scenarios", [FLAT, FLAT.round(), 0 * FLAT])
def test_a_wild_value_is_a_surprise_whatever_the_draw(scenarios):
    for draw in (0, 0.5, 0.999):
        assert z_score(percentile("nearest", [scenarios], 50, draw).level) > 3
        assert z_score(percentile("nearest", [scenarios], -50, draw).level) < -3


def test_each_delay_has_its_own_pool_and_groups_are_folded_in_the_order_of_the_name():
    host = Host()
    engine, values = host.engine, {"c.json": 0.3, "a.json": 0.6, "a-b.json": 0.9}
    streams = [engine.open_stream(name, "owner") for name in values]
    engine.join("p", "P")
    for name in values:
        engine.submit("p", Horizon(name, 70), FLAT)
        engine.submit("p", Horizon(name, 3555), 2 * FLAT)
    host.clock.time += 4000
    engine.publish_together(streams, list(values.values()))
    assert len(engine.streams) == 3 + 2 * (3 + 3 + 1)
    for delay, expected in ((70, [0.6, 0.9, 0.3]), (3555, [0.3, 0.45, 0.15])):
        assert unfold(engine.streams[f"z3~a~a-b~c~{delay}.json"].values[0], 3) == pytest.approx(expected, abs=0.005)
        assert stats.norm.cdf(engine.streams[f"z1~a~{delay}.json"].values[0]) == pytest.approx(expected[0], abs=0.005)
    assert host.ask("GET", "/forecast/a.json", levels="0.5")[1]["horizons"][-1] == {
        "delay": 3555,
        "players": 1,
        "origin": "players",
        "age": 4000,
        "points_since": 1,
        "quantiles": {"0.5": 1.0},
        "percentile": pytest.approx(0.3, abs=0.005),
        "z": pytest.approx(-0.52, abs=0.01),
    }


def test_a_replay_has_no_z_streams_unless_asked():
    assert list(World([make_recording("a.json", range(10))]).run(600).engine.streams) == ["a.json"]


def test_with_the_crawler_and_the_baseline_z1_is_standard_normal_and_surprises_come_at_their_rate():
    values = np.random.default_rng(0).standard_normal(2300).cumsum()
    exchange = {"z_streams": True, "delays": [310], "surprise_threshold": 2}
    world = World(
        [make_recording("a.json", values, start=START - 18_000)], {"streams": {"include": "a"}}, exchange=exchange
    )
    with capture_logs() as logs:
        z = np.array(world.run(120_000).engine.streams["z1~a~310.json"].values)
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.12)
    surprises = [entry for entry in logs if entry["event"] == "surprise"]
    assert len(surprises) == np.sum(np.abs(z) > 2) == pytest.approx(0.0455 * len(z), rel=0.45)
