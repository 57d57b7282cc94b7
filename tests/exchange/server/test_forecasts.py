"""Each forecast that is served says who made it, and how old it is."""

from crawler.game.names import Horizon
from tests.exchange.support import FLAT, Host

HORIZON = Horizon("a.json", 70)


def played(**settings):
    """A host on which the house forecasts about 100, and a player about 0.5."""
    host = Host(delays=[70], **settings)
    host.engine.publish(host.engine.open_stream("a.json", "owner"), 0.5)
    for code, scenarios in (("house", FLAT + 99.5), ("player", FLAT)):
        host.engine.join(code, code, built_in=code == "house")
        host.engine.submit(code, HORIZON, scenarios)
    return host


def publish(host, after):
    host.clock.time += after
    host.engine.publish(host.engine.streams["a.json"], 0.7)


def shown(host, *fields, **parameters):
    (horizon,) = host.ask("GET", "/forecast/a.json", levels=0.5, **parameters)[1]["horizons"]
    return tuple(horizon[field] for field in fields)


def test_an_old_forecast_beside_a_new_value_says_so():
    host = played()
    assert shown(host, "origin", "age", "points_since") == ("players", 0, 0)
    publish(host, 60), publish(host, 60)
    host.clock.time += 5
    assert shown(host, "age", "points_since") == (125, 2)
    assert host.ask("GET", "/forecast/a.json")[1]["age"] == 5
    host.engine.submit("player", HORIZON, FLAT)
    assert shown(host, "age", "points_since") == (0, 0)


def test_the_house_stands_in_only_when_asked_and_is_named():
    host = played()
    host.engine.cancel("player", HORIZON)
    publish(host, 80)
    assert shown(host, "origin", "quantiles", "percentile", "z", "players") == (None, None, None, None, 0)
    assert shown(host, "origin", "quantiles", house=1) == ("house", {"0.5": 100})
    assert shown(host, "z", house=1)[0] < -3
    cdf = host.ask("GET", "/cdf/a.json", delay=70, values=50)[1]
    assert (cdf["y"], cdf["origin"], cdf["age"]) == ([0], "house", 80)


def test_under_the_classic_rules_the_house_counts_too():
    assert shown(played(rules="classic"), "origin", "players") == ("mixed", 2)
