"""Delivery of alerts, to receivers that fail."""

import asyncio
from datetime import datetime

import numpy as np
import pytest
from aiohttp import web

from crawler.exchange.feeds.feed import FeedError
from crawler.runtime.database import Database
from crawler.runtime.log_aggregator import LogAggregator
from crawler.runtime.virtual import VirtualDriver
from crawler.watch.alerts import Alert, AlertLog
from crawler.watch.notifier import Notifier
from crawler.watch.posting import post
from crawler.watch.receivers import alertmanager_message, webhook_message
from crawler.watch.settings import ReceiverSettings
from tests.exchange.feeds.support import mock_server
from tests.support import START

HOOK, OTHER = (ReceiverSettings(webhook=f"http://127.0.0.1:1/{path}") for path in ("secret", "other"))
MANAGER = ReceiverSettings(alertmanager="http://127.0.0.1:1")


class Sender:
    """A notifier on a virtual clock, whose receivers record what they take and fail or hang while told to."""

    def __init__(self, receivers, folder=None, start=START, taken=None):
        self.driver, self.database, self.events = VirtualDriver(start), Database(folder), LogAggregator()
        self.alerts, self.taken, self.down = AlertLog(self.database), [] if taken is None else taken, {}
        self.notifier = Notifier(self.alerts, self._post, self.driver, self.database, self.events)
        self.notifier.adopt(receivers)

    async def _post(self, receiver, message):
        if receiver.url in self.down:
            await asyncio.sleep(self.down[receiver.url])
            raise FeedError("HTTP 503")
        self.taken.append((receiver.url, message))

    def fire(self, stream):
        self.alerts.fire(Alert(stream, "anomaly", "high", self.driver.now(), self.driver.now(), "is 9; expected 1"))

    def resolve(self, stream):
        self.alerts.resolve(stream, "anomaly", self.driver.now(), "back to normal")

    def run(self, seconds):
        async def drive():
            await self.driver.drive([self.notifier.job()], self.driver.now() + seconds)
            await self.notifier.stop()

        self.driver.run(drive())
        return self

    def heard(self, receiver=HOOK):
        return [each for url, message in self.taken if url == receiver.url for each in message["alerts"]]


@pytest.mark.parametrize("delay", [0, 1000], ids=["refusing", "hanging"])
def test_a_receiver_that_is_down_gets_the_alert_later_and_holds_back_no_other(delay):
    sender = Sender([HOOK, OTHER])
    sender.down[HOOK.url] = delay
    sender.fire("a")
    sender.run(3600)
    assert (len(sender.heard(OTHER)), sender.heard()) == (1, [])
    assert 50 <= sender.events.faults["notification_failed"] <= 66
    assert sender.notifier.trouble() == "alerts cannot be sent to watch.notify[0]"
    sender.down.clear()
    assert [each["status"] for each in sender.run(62).heard()] == ["firing"]
    assert (len(sender.run(600).heard()), sender.notifier.trouble()) == (1, None)


@pytest.mark.parametrize("seed", range(5))
def test_through_outages_and_restarts_the_receiver_ends_up_with_every_alert_as_it_stands(tmp_path, seed):
    rng, sender = np.random.default_rng(seed), Sender([HOOK], tmp_path)
    for _ in range(60):
        stream = str(rng.integers(5))
        sender.resolve(stream) if sender.alerts.of(stream) else sender.fire(stream)
        sender.down = {HOOK.url: rng.choice([0, 99])} if rng.random() < 0.5 else {}
        sender.database.save()
        sender.run(rng.uniform(1, 90))
        if rng.random() < 0.2:  # a kill, which loses the record of the last deliveries
            sender.database.close()
            sender = Sender([HOOK], tmp_path, sender.driver.now(), sender.taken)
    sender.down = {}
    alerts = [*sender.alerts.firing.values(), *sender.alerts.resolved.values()]
    assert {each["id"]: each for each in sender.run(99).heard()} == {each.id: each.as_json() for each in alerts}
    assert len(alerts) >= 30
    sender.database.close()


def test_a_new_receiver_hears_of_what_is_firing_and_a_storm_comes_in_batches():
    sender = Sender([])
    sender.fire("old")
    sender.resolve("old")
    for number in range(250):
        sender.fire(f"s{number}")
    sender.notifier.adopt([HOOK])
    assert [each["stream"] for each in sender.run(5).heard()] == [f"s{number}" for number in range(250)]
    assert [message["text"].splitlines()[-1] for _, message in sender.taken] == ["and 90 more"] * 2 + ["and 40 more"]


def test_alertmanager_is_reminded_before_an_alert_expires_and_told_when_it_ends():
    sender = Sender([MANAGER])
    sender.fire("a")
    sender.run(1800).resolve("a")
    sender.run(300)
    *reminders, end = (datetime.fromisoformat(message[0]["endsAt"]).timestamp() for _, message in sender.taken)
    assert np.diff(reminders).max() <= 61
    assert reminders[-1] > end == pytest.approx(START + 1800)


def test_labels_stay_text_and_never_replace_ours():
    labels = {"__name__": "up", "severity": "none", "a.b": '<!channel> "x"', "9": "é"}
    alert = Alert("a", "above", "limit", START, START, "is <b>", labels=labels)
    assert alertmanager_message([alert], START)[0]["labels"] == {
        **{"alertname": "LimitNear", "stream": "a", "kind": "limit", "severity": "warning", "side": "above"},
        **{"metric": "up", "exported_severity": "none", "a_b": '<!channel> "x"', "exported_9": "é"},
    }
    message = webhook_message([alert])
    assert (message["text"], message["alerts"][0]["labels"]) == ("FIRING a: is &lt;b&gt;", labels)


def test_a_post_carries_the_token_follows_no_redirect_and_quotes_nothing(monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "hush")
    seen = []

    async def answer(request):
        seen.append((request.path, request.headers.get("Authorization"), await request.json()))
        return web.Response(status=int(request.path[1:4]), text="hush", headers={"Location": "/200"})

    async def main():
        async with mock_server(answer) as url:
            await post(ReceiverSettings(webhook=f"{url}/204", token={"env": "HOOK_TOKEN"}), {"a": 1})
            with pytest.raises(FeedError, match=r"^HTTP 307 Temporary Redirect$"):
                await post(ReceiverSettings(webhook=f"{url}/307/{{token}}", token={"env": "HOOK_TOKEN"}), [])

    asyncio.run(main())
    assert seen == [("/204", "Bearer hush", {"a": 1}), ("/307/hush", None, [])]
