"""Roles, names, and the ways in which a player might win other than by forecasting."""

import asyncio

import numpy as np
import pytest
from pydantic import ValidationError

from crawler.analysis.status import read_status
from crawler.exchange.server.settings import ServerSettings
from tests.exchange.support import ALICE, BOB, OWNER, RICH, Host, joined

BOTH = ["player", "publisher"]


def publish(host, key, name, value, **more):
    return host.ask("PUT", f"/live/{name}", write_key=key.reveal(), value=value, **more)


def submit(host, key, name, centre, spread=0.0):
    values = joined(centre + spread * np.linspace(-1, 1, 225))
    return host.ask("PUT", f"/submit/{name}", write_key=key.reveal(), delay=1, values=values)


def cheat(host, key, seconds=28):
    """Publish a stream, and submit each value before it is sent. Also bet on the z-stream that this steers."""
    for value in np.random.default_rng(0).normal(0, 1000, seconds):
        submit(host, key, "mine.json", value)
        submit(host, key, "z1~mine~1.json", 0.0, 0.1)
        host.clock.time += 1
        publish(host, key, "mine.json", value, budget=100)
    return host.ask("GET", f"/balance/{key.reveal()}")[1]


@pytest.mark.parametrize("rules", ["nearest", "classic"])
@pytest.mark.parametrize("admit", [None, [{"code": ALICE.code, "roles": BOTH}]], ids=["open", "both roles"])
def test_nobody_wins_on_a_stream_of_their_own(admit, rules):
    host = Host(server={"admit": admit}, rivals=["baseline"], delays=[1], rules=rules)
    assert cheat(host, ALICE) == 0
    assert all(ALICE.code in host.engine.streams[name].pools[1].live for name in ("mine.json", "z1~mine~1.json"))
    assert host.engine.leaderboard() == []


def test_a_listed_code_plays_and_only_a_publisher_publishes():
    admit = [ALICE.code, {"code": OWNER.code, "roles": "publisher"}, {"code": BOB.code, "roles": []}]
    host = Host(server={"admit": admit}, delays=[1])
    assert publish(host, OWNER, "a.json", 1)[0] == submit(host, ALICE, "a.json", 1)[0] == 200
    refusals = {
        "publisher": [
            publish(host, ALICE, "b.json", 1),
            host.ask("PUT", "/copula", write_key=ALICE.reveal(), names="b.json,c.json", values="1,2"),
            publish(host, BOB, "b.json", 1),
        ],
        "player": [
            submit(host, OWNER, "a.json", 1),
            submit(host, BOB, "a.json", 1),
            host.ask("PUT", f"/state/{BOB.reveal()}", value="x"),
        ],
    }
    for role, replies in refusals.items():
        assert all(status == 403 and f"add `{role}` to its roles" in reply["message"] for status, reply in replies)
    assert list(host.engine.streams) == ["a.json"]


def test_the_owners_submission_changes_nobodys_pay_or_transactions():
    def play(owner_too):
        host = Host(delays=[1], z_streams=False)
        publish(host, OWNER, "a.json", 0)
        for key, centre in [(OWNER, 3)] * owner_too + [(ALICE, 9), (BOB, 3.5)]:
            submit(host, key, "a.json", centre, 1)
        host.clock.time += 2
        publish(host, OWNER, "a.json", 3)
        paid = [host.ask("GET", f"/transactions/{key.reveal()}")[1] for key in (OWNER, ALICE, BOB)]
        return [[float(fields["amount"]) for _, fields in each] for each in paid]

    assert play(owner_too=True) == play(owner_too=False) == [[], [-1], [1]]


def test_making_a_lapsed_stream_again_wins_nothing_on_it_or_its_z_stream():
    host = Host(rivals=["baseline"], delays=[1], lifetime_hours=1)
    for value in range(3):
        publish(host, OWNER, "mine.json", value)
        host.clock.time += 2
    assert submit(host, ALICE, "mine.json", 7)[0] == submit(host, ALICE, "z1~mine~1.json", 0, 1)[0] == 200
    host.engine.permanent.add("z1~mine~1.json")  # so that it outlives its parent
    for _ in range(5):
        host.clock.time += 1000
        asyncio.run(host.engine.sweep())
    assert list(host.engine.streams) == ["z1~mine~1.json"]
    assert cheat(host, ALICE) == 0
    assert host.engine.streams["mine.json"].owner == ALICE.code


def test_the_name_of_a_feed_is_taken_before_its_first_value():
    host = Host()
    host.engine.permanent.add("feed.json")
    assert publish(host, ALICE, "feed.json", 1)[0] == 403


def test_a_transfer_changes_no_rank_even_after_a_restart(tmp_path):
    host = Host(folder=tmp_path, delays=[1], z_streams=False)
    publish(host, OWNER, "a.json", 0)
    for key, spread in ((ALICE, 1), (BOB, 2), (RICH, 100)):
        submit(host, key, "a.json", 0, spread)
    for _ in range(40):
        host.clock.time += 2
        publish(host, OWNER, "a.json", 0)
    host.ask("PUT", f"/balance/{RICH.reveal()}", source_write_key=BOB.reveal())
    players = host.engine.players
    assert players[RICH.code].balance > players[BOB.code].balance
    for _ in range(2):
        assert [host.ask("GET", f"/account/{key.reveal()}")[1]["rank"] for key in (ALICE, BOB, RICH)] == [1, 2, 3]
        host.database.close()
        host = Host(folder=tmp_path, delays=[1])
    assert [row["name"] for row in read_status(tmp_path)["leaderboard"]] == [ALICE.animal, BOB.animal, RICH.animal]


def test_names_follow_the_settings_and_a_sponsor_keeps_its_keys_name():
    admit = [{"code": OWNER.code, "name": "Al", "roles": "publisher"}, {"code": ALICE.code, "name": "Red"}, BOB.code]
    host = Host(server={"admit": admit}, delays=[1], z_streams=False)
    publish(host, OWNER, "a.json", 0)
    for key, spread in ((ALICE, 1), (BOB, 9)):
        submit(host, key, "a.json", 0, spread)
    host.clock.time += 2
    publish(host, OWNER, "a.json", 0)
    host.api.access.settings = ServerSettings(admit=admit, public_reads=True)
    assert list(host.ask("GET", "/overall")[1]) == ["Red", BOB.animal]
    assert host.ask("GET", "/sponsors")[1] == {"a.json": OWNER.animal}
    host.api.access.settings = ServerSettings(admit=[ALICE.code, {"code": BOB.code, "name": "Blue"}], public_reads=True)
    assert list(host.ask("GET", "/overall")[1]) == [ALICE.animal, "Blue"]


@pytest.mark.parametrize(
    ("admit", "message"),
    [
        ([{"code": ALICE.code, "name": "Red"}, {"code": BOB.code, "name": " red"}], "two keys are named"),
        ([ALICE.code, {"code": ALICE.code.upper(), "roles": "publisher"}], "listed twice"),
        ([{"code": ALICE.code, "name": "\x1b[2J"}], "printable"),
        ([{"code": ALICE.reveal()}], "must stay secret"),
    ],
)
def test_an_ambiguous_list_is_refused(admit, message):
    with pytest.raises(ValidationError, match=message):
        ServerSettings(admit=admit)
