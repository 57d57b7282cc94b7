"""The unmodified `microprediction` package against our server, over a socket."""

import math

import microconventions.conventions
import numpy as np
import pytest
import requests
from microprediction import MicroCrawler, MicroReader, MicroWriter

from tests.exchange.support import ALICE, BOB, FLAT, OFFICIAL_SETTINGS, OWNER, serving
from tests.support import HandClock

DIE = "die.json"


@pytest.fixture
def host():
    with serving() as host:
        yield host


def writer(host, key):
    return MicroWriter(key.reveal(), host.url, **OFFICIAL_SETTINGS)


@pytest.fixture
def played(host):
    """Alice's scenarios lie about the value 0.5 that comes after the quarantine; Bob's are far off."""
    owner, alice, bob = (writer(host, key) for key in (OWNER, ALICE, BOB))
    owner.set(DIE, 1.5)
    assert alice.submit(DIE, FLAT, 70) is True
    assert bob.submit(DIE, FLAT + 100, 70) is True
    assert alice.get_active() == []
    assert owner.get_samples(OWNER.reveal(), DIE, 70) == []
    host.clock.time += 80
    receipt = owner.set(DIE, 0.5, with_percentiles=True)
    assert receipt["percentiles"] == {"0": pytest.approx(0.25, abs=1e-3), "1": 0.5, "2": 0.5, "3": 0.5}
    assert (receipt["name"], receipt["value"]) == (DIE, 0.5)
    return owner, alice, bob


def test_a_reader_reads(host, played):
    reader, now = MicroReader(host.url, **OFFICIAL_SETTINGS), host.clock.time
    assert (reader.get(DIE), reader.get("absent.json")) == ("0.5", None)
    assert reader.get_delayed_value(DIE, 70) == 1.5
    assert math.isnan(reader.get_delayed_value(DIE, 310))
    assert reader.get_lagged(DIE) == [[now, 0.5], [now - 80, 1.5]]
    assert reader.get_lagged("absent.json") == reader.get_prizes() == []
    assert (reader.get(f"lagged_values::{DIE}"), reader.get(f"lagged_times::{DIE}")) == ([0.5, 1.5], [now, now - 80])
    assert reader.get_sponsors() == {DIE: OWNER.animal, "z1~die~70.json": OWNER.animal}
    assert list(reader.get_budgets().items()) == [(DIE, 1.0), ("z1~die~70.json", 0.1)]
    made = {"origin": "players", "age": 80, "points_since": 1}
    assert reader.get_cdf(DIE, 70, [200, -1, 50]) == {"x": [-1, 50, 200], "y": [0, 0.5, 1]} | made
    assert reader.get_cdf(DIE, 310, [1]) == {"x": [-1000, 10000], "y": [0, 1]}
    summary, board = reader.get_summary(DIE), {ALICE.animal: 1, BOB.animal: -1}
    assert (summary[DIE], summary[f"lagged_values::{DIE}"], summary[f"leaderboard::{DIE}"]) == (
        "0.5",
        [0.5, 1.5],
        board,
    )
    assert summary["delay_70"] == {f"leaderboard::70::{DIE}": board, f"delayed::70::{DIE}": 1.5}
    assert requests.get(f"{host.url}/overall/").json() == board
    assert requests.get(f"{host.url}/leaderboards/{DIE}?delay=310").json() == {}
    assert requests.get(f"{host.url}/volumes/").json() == {f"70::{DIE}": 2}
    for value in range(5):
        played[0].set(DIE, value)
    assert reader.get_lagged_values(DIE, count=3) == [4, 3, 2]


def test_only_the_owner_sees_the_scenarios_and_keeps_or_ends_the_stream(host, played):
    owner, alice, _ = played
    assert owner.get_own_predictions(DIE, 70) == [*FLAT, *(FLAT + 100)]
    assert owner.get_samples(OWNER.reveal(), DIE, 70, strip=False)[f"00000224::{BOB.code}"] == 101
    assert alice.get_own_predictions(DIE, 70, strip=False) is None
    for forbidden in (
        lambda: alice.set(DIE, 0.5),
        lambda: alice.touch(DIE),
        lambda: alice.cset(["n.json", DIE], [1, 2]),
    ):
        with pytest.raises(Exception, match="Failed"):
            forbidden()
    assert (alice.get_balance(), alice.get("n.json")) == (1, None)
    assert "another key" in alice.get_errors()[0]
    assert (alice.delete_errors(), alice.get_errors(), alice.get_warnings(), alice.delete_warnings()) == (1, [], [], 0)
    host.clock.time += 5
    assert owner.touch(DIE) == 1
    assert host.engine.streams[DIE].touched == host.clock.time
    statuses = [
        requests.delete(f"{host.url}/live/{DIE}", data={"write_key": key.reveal()}).status_code for key in (BOB, OWNER)
    ]
    assert (statuses, owner.get(DIE)) == ([403, 200], None)


def test_a_player_reads_the_account_resets_it_and_leaves(host, played):
    owner, alice, bob = played
    assert (alice.get_balance(), bob.get_performance(), alice.get_active()) == (1, {f"70::{DIE}": -1}, [f"70::{DIE}"])
    (paid,) = alice.get_transactions()
    expected = {"amount": "1.0", "stream": DIE, "delay": "70", "value": "0.5", "submissions_count": "450"}
    assert paid.items() >= (expected | {"recipient_code": ALICE.code, "epoch_time": host.clock.time}).items()
    assert (bob.delete_performance(), bob.get_performance()) == (1, {})
    owner.set(DIE, 0.5)
    assert (bob.get_balance(), bob.get_performance()) == (-2, {f"70::{DIE}": -1})
    assert alice.donate_balance(BOB.reveal(), 1).items() >= {"given": 1, "received": 0.9, "success": 1}.items()
    assert (alice.get_balance(), bob.get_balance()) == (1, pytest.approx(-1.1))
    assert "below -1" in alice.put_balance(BOB.reveal())["reason"]
    assert alice.cancel(DIE, 70)
    assert [len(alice.get_submissions()), len(alice.get_withdrawals()), len(alice.get_cancellations())] == [1, 1, 0]
    host.clock.time += 70
    assert (alice.get_active(), len(alice.get_cancellations())) == ([], 1)


def test_a_key_stores_its_repository_email_and_state(host):
    alice = writer(host, ALICE)
    assert (alice.set_repository("https://example.org/a?b=c"), alice.set_email("a@example.org")) == (1, 1)
    assert alice.get_own_repository() == alice.get_repository(ALICE.code) == "https://example.org/a?b=c"
    assert (alice.delete_repository(), alice.get_own_repository()) == (1, None)
    alice.set_state({"a": [1]}, k=3)
    assert (alice.get_state(3), alice.get_state(4), alice.delete_state(3), alice.get_state(3)) == (
        {"a": [1]},
        None,
        1,
        None,
    )


def test_streams_set_together_get_a_z_curve_in_the_order_of_its_name(host):
    owner, alice = writer(host, OWNER), writer(host, ALICE)
    owner.cset(["b.json", "a.json"], [0, 0])
    for name in ("a.json", "b.json"):
        alice.submit(name, FLAT, 70)
    host.clock.time += 80
    assert [receipt["name"] for receipt in owner.cset(["b.json", "a.json"], [0.9, 0.2])] == ["b.json", "a.json"]
    name = owner.zcurve_name(["b.json", "a.json"], 70)
    assert owner.get_lagged_copulas(name) == [pytest.approx([0.2, 0.9], abs=0.005)]
    assert (owner.get_budgets()["a.json"], owner.get_budgets()[name]) == (0.5, 0.05)


def test_a_bankrupt_key_is_told_false():
    with serving(credit=0) as host:
        owner, alice, bob = (writer(host, key) for key in (OWNER, ALICE, BOB))
        owner.set(DIE, 0)
        alice.submit(DIE, FLAT, 70), bob.submit(DIE, FLAT + 9, 70)
        host.clock.time += 80
        owner.set(DIE, 0.5)
        assert bob.submit(DIE, FLAT, 310) is False
        assert "bankrupt" in bob.get_errors()[0]


def test_the_official_crawler_finds_a_stream_and_submits(monkeypatch):
    import time

    class Prompt(MicroCrawler):
        """An official crawler that does not pause."""

        def sample(self, lagged_values, **ignored):
            return np.quantile(lagged_values, FLAT).tolist()

        def submission_callback(self, message, **ignored):
            self.end_time = 0

        def downtime(self, seconds, **ignored):
            pass

    with serving(clock=HandClock(time.time())) as host:
        # The crawler takes its settings only from this function, which asks the retired site.
        monkeypatch.setattr(microconventions.conventions, "get_config", requests.get(f"{host.url}/config.json").json)
        stream = host.engine.open_stream(DIE, "publisher")
        host.engine.backfill(stream, host.clock.time - 60.0 * np.arange(50, 0, -1), np.arange(50.0))
        crawler = Prompt(ALICE.reveal(), host.url, quietude=1)
        crawler.run(timeout=30)
        (entry,) = (pool.newest[ALICE.code] for pool in stream.pools.values() if pool.newest)
        assert entry.scenarios == pytest.approx(49 * FLAT)
