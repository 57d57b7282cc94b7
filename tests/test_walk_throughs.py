"""Follows the two walk-throughs as they are written. Only the port is changed."""

import contextlib
import json
import re
import shlex
import socket
import time

import pytest
import requests

from crawler.config import load_config
from tests.exchange.support import logged, process
from tests.support import ROOT, crawler


@pytest.fixture
def port(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def walk_through(page, port):
    """Saves the page's configuration, and returns its commands."""
    text = (ROOT / "docs" / page).read_text().split("## Walk-through")[1].split("\n## ")[0].replace("8470", port)
    with open(re.search(r"Save this as `(.*?)`", text)[1], "w") as file:  # noqa: PTH123
        file.write(re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1])
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    return [shlex.split(line)[1:] for line in lines]


def eventually(ask):
    for _ in range(300):
        if answer := ask():
            return answer
        time.sleep(0.2)
    pytest.fail("it never happened")


def test_joining_an_exchange(tmp_path, port):
    key, run, status, withdraw = walk_through("joining.md", port)
    code = re.search(r"Code: +(\w+)", crawler(*key).stdout)[1]
    secret = (tmp_path / "player/write_key").read_text().strip()
    (tmp_path / "host.yaml").write_text(
        f"server: {{admit: ['{code}']}}\nexchange: {{delays: [1], rivals: [baseline], demo: [machine]}}"
    )
    with process("exchange", "--config", "host.yaml", "--port", port) as host, contextlib.ExitStack() as stack:
        url = logged(host, "listening")["url"]
        daemon = stack.enter_context(process(*run))
        for event in ("connected", "horizons_entered", "rewards"):
            logged(daemon, event)
        assert "Playing" in crawler(*status).stdout
        assert requests.get(f"{url}/active/{secret}").json()
        crawler(*withdraw)
        eventually(lambda: requests.get(f"{url}/active/{secret}").json() == [])
        daemon.terminate()
        assert daemon.wait() == 0
        assert (
            json.loads(crawler(*status, "--json").stdout)["balance"] == requests.get(f"{url}/balance/{secret}").json()
        )


def test_forecasting_your_own_numbers(port):
    check, run, forecast, cdf = walk_through("feeds.md", port)
    crawler(*check)
    with process(*run) as daemon:
        logged(daemon, "horizons_entered")
        shortest = eventually(lambda: [each for each in requests.get(forecast[-1]).json()["horizons"] if each["z"]])[0]
        assert (shortest["delay"], shortest["players"]) == (10, 1)
        assert 0 <= shortest["quantiles"]["0.5"] <= 110
        probabilities = requests.get(cdf[-1]).json()
        assert (probabilities["x"], probabilities["y"]) == ([20, 50, 90], sorted(probabilities["y"]))
        names = requests.get(f"http://127.0.0.1:{port}/budgets").json()
        assert {name for name in names if "~" not in name} == {"cpu.json", "seconds.json"}


def test_feeds_are_published_on_a_host_under_another_key_and_always_played(tmp_path, port):
    (tmp_path / "host.yaml").write_text("exchange: {demo: [], rivals: []}")
    (tmp_path / "mine.yaml").write_text(
        f"exchange: {{url: 'http://127.0.0.1:{port}'}}\nstreams: {{min_budget: 50}}\nstate_dir: mine\n"
        "feeds: [{name: a, command: [echo, '4'], group: g}, {name: b, machine: load, group: g}]"
    )
    with process("exchange", "--config", "host.yaml", "--port", port) as host:
        url = logged(host, "listening")["url"]
        with process("run", "--config", "mine.yaml") as daemon:
            assert logged(daemon, "horizons_entered")["count"] == 8
    # The host's state outlives a restart.
    with process("exchange", "--config", "host.yaml", "--port", port) as host:
        logged(host, "listening")
        sponsor = {"write_key": (tmp_path / "mine/sponsor_key").read_text().strip(), "delay": 70}
        tickets = requests.get(f"{url}/predictions/a.json", sponsor).json()
    player = json.loads(crawler("key", "--config", "mine.yaml", "--json").stdout)
    assert {ticket.split("::")[1] for ticket in tickets} == {player["code"]}


@pytest.mark.parametrize("name", ["player", "publisher", "exchange"])
def test_the_examples_are_valid_and_so_are_the_feeds_that_they_comment_out(tmp_path, name):
    text = (ROOT / f"config/{name}.yaml").read_text()
    (tmp_path / "c.yaml").write_text(
        text.replace("\n  # -", "\n  -").replace("\n  #   ", "\n    ") if name == "publisher" else text
    )
    assert len(load_config(tmp_path / "c.yaml").feeds) == (6 if name == "publisher" else 0)
