"""Input from people we do not know: fuzzed, oversized, or dressed up as code."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.analysis.export import ledger_csv
from crawler.analysis.report import live_report
from crawler.config import load_config
from crawler.errors import InputError
from crawler.exchange.batch_format import read_items
from crawler.exchange.interface import ExchangeError
from crawler.exchange.wire import Response
from crawler.game.names import Horizon, is_valid_name, stream_names
from crawler.play.ledger import Ledger
from crawler.runtime.database import Database
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.support import FLAT, OFFICIAL_SETTINGS, RICH, client
from tests.faults.simulation.day import Day
from tests.support import ROOT, START, crawler

fuzz = settings(derandomize=True, max_examples=150, deadline=None, database=None)
DIE = Horizon("die.json", 70)
OURS = OFFICIAL_SETTINGS | {"forecast_crawler": {"books": "b", "requests_per_second": 999}}
PAYMENT = {"amount": "1", "delay": "70", "stream": "die.json", "submissions_count": "450", "budget": "1"}
ACCOUNT = {"balance": 1, "bankruptcy": -9, "rank": 1, "players": 2}
REPLIES = {
    "budgets": {"die.json": 1},
    "sponsors": {"die.json": "Aly Cat"},
    "lagged": [[START, 1], [START - 60, 2], [START - 120, 3]],
    "submit": True,
    "balance": 1.5,
    "performance": {str(DIE): 1.5},
    "transactions": [["1-0", PAYMENT]],
    "active": [str(DIE)],
    "errors": ['{"reason": "no"}'],
    "cdf": {"x": [0, 1], "y": [0, 1]},
    "crowd": {"x": [0, 1], "y": [0, 1], "players": 2},
    "account": {"books": "b", "cursor": "c", "whole": True, "earnings": {str(DIE): [1, 0, 1]}, **ACCOUNT},
}
ODDITIES = [
    None,
    True,
    False,
    -1,
    0,
    1e-320,
    1e99,
    1e308,
    10**30,
    10**400,
    np.nan,
    np.inf,
    "",
    "x",
    "\ud800",
    "²::a.json",
]
ODDITIES += [[], {}, [[]], [None], {"": None}, "9" * 5000]


def spoilt(reply):
    """The reply with one of its parts, or one of its keys, swapped for each oddity in turn."""
    yield from ODDITIES
    if isinstance(reply, list):
        for index, item in enumerate(reply):
            yield from ([*reply[:index], odd, *reply[index + 1 :]] for odd in spoilt(item))
    if isinstance(reply, dict):
        for key, item in reply.items():
            yield from (reply | {key: odd} for odd in spoilt(item))
            yield from (reply | {odd: item} for odd in ODDITIES if isinstance(odd, str))


@pytest.mark.parametrize("config", [OFFICIAL_SETTINGS, OURS], ids=["foreign", "ours"])
def test_no_reply_gives_more_than_an_exchange_error_or_spoils_the_ledger(config):
    class Host:
        """A transport that gives prepared replies."""

        async def send(self, request, max_bytes):
            return Response(200, json.dumps(self.replies[request.target.split("?")[0].split("/")[1]]).encode())

    async def use(exchange, database, ledger):
        async def points():
            times, values = await exchange.points(DIE.stream, 3)
            assert (np.diff(times) >= 0).all()
            assert times.shape == values.shape

        async def account():
            ledger.reconcile(await exchange.account(), START)
            assert np.isfinite(np.array(ledger.totals(), float)).all()

        sending = (lambda: exchange.submit(DIE, FLAT, np.inf)), (lambda: exchange.cancel(DIE))
        looking = exchange.active, lambda: exchange.crowd(DIE, FLAT[:3])
        for call in (exchange.terms, exchange.streams, points, account, account, *sending, *looking):
            try:
                await call()
            except ExchangeError:
                continue
        database.save()

    async def main():
        host, sound = Host(), REPLIES | {"config.json": config}
        unused = ("account", "crowd") if config is OFFICIAL_SETTINGS else ("transactions", "lagged", "cdf")
        for route in [route for route in sound if route not in unused]:
            for reply in spoilt(sound[route]):
                host.replies, database = sound | {route: reply}, Database(None)
                await use(client(host, driver, database=database), database, Ledger(database))

    driver = VirtualDriver(START)
    driver.run(main())


PIECES = [
    *"-:[]{},&*!|>'\"#?%@`\t\n\x00\xa0\ufeff",
    "\n  ",
    "- ",
    ": ",
    "<<: ",
    "&a ",
    "*a",
    "!!python/object:os ",
    "---\n",
]
PIECES += [
    "!!binary ",
    "!!set ",
    "!!int ",
    "!!omap ",
    "2024-13-45",
    "1e999",
    ".nan",
    "0x",
    "~",
    "1",
    "kde",
    "%YAML 1.1\n",
]
PIECES += [
    "seed",
    "streams",
    "include",
    "strategies",
    "use",
    "options",
    "exchange",
    "url",
    "delays",
    "state_dir",
    "shard",
]


@fuzz
@given(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
    st.sampled_from(["", "streams:\n  include: ", "seed: "]),
)
def test_any_text_gives_a_configuration_or_an_input_error(tmp_path_factory, text, opening):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_text(opening + text)
    try:
        assert load_config(path).seed >= 0
    except InputError as error:
        assert "fuzzed.yaml" in str(error)  # noqa: PT017


CAPPED = """
import asyncio, resource, sys, psutil
from pathlib import Path
from crawler.config import load_config
from crawler.errors import InputError
from crawler.exchange.interface import ExchangeError
from crawler.exchange.wire import Request, Response
from crawler.files import read_recordings
from tests.exchange.support import Host, client
from tests.support import HandClock

def saved(name, content=b"", size=0):
    with (path := Path(sys.argv[1]) / name).open("wb") as file:
        file.write(content)
        file.truncate(size or None)
    return path

class Replying:
    def __init__(self, body): self.body = body
    async def send(self, request, most_bytes): return Response(200, self.body)

def reply(body):
    asyncio.run(client(Replying(body), HandClock()).http.call(Request("GET", "/"), dict.items, attempts=1))

def request(body, kind):
    response = asyncio.run(Host().api.answer(Request("PUT", "/submit/a.json", body, kind)))
    assert response.status in (400, 413)
    raise InputError(response.body.decode())

read_recordings([saved("sound.csv", b"time,value\\n1700000000,1\\n1700000060,2")])
aliases = "a0: &a0 [x]\\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\\n" for n in range(99))
cases = {
    "file of 10 GB": lambda: read_recordings([saved("a.csv", b"time,value\\n", 10**10)]),
    "line of 20 MB": lambda: read_recordings([saved("a.csv", b"1" * 2 * 10**7)]),
    "40,000 columns": lambda: read_recordings([saved("a.csv", (b"1," * 40_000 + b"\\n") * 99)]),
    "6 million rows": lambda: read_recordings([saved("a.csv", b"time,value\\n" + b"1,1\\n" * 6 * 10**6)]),
    "nested JSON": lambda: read_recordings([saved("a.json", b"[" * 10**7)]),
    "YAML of 10 GB": lambda: load_config(saved("a.yaml", size=10**10)),
    "nested YAML": lambda: load_config(saved("a.yaml", b"[" * 900_000)),
    "YAML aliases": lambda: load_config(saved("a.yaml", aliases.encode())),
    "nested reply": lambda: reply(b"[" * 10**6),
    "reply of empty objects": lambda: reply(b"[" + b"{}," * 10**7 + b"{}]"),
    "reply of one number": lambda: reply(b"9" * 2**25),
    "request of 30 MB": lambda: request(b"values=" + b"1," * 15 * 10**6, ""),
    "nested request": lambda: request(b"[" * 250_000, "application/json"),
    "request of parameters": lambda: request(b"a=1&" * 60_000, ""),
}
resource.setrlimit(resource.RLIMIT_DATA, [psutil.Process().memory_info().data + 400 * 2**20] * 2)
for name, case in cases.items():
    resource.setrlimit(resource.RLIMIT_CPU, [int(sum(psutil.Process().cpu_times()[:2])) + 10, resource.RLIM_INFINITY])
    try:
        case()
    except (InputError, ExchangeError) as error:
        print(f"{name}: {error}", flush=True)
"""


def test_input_past_a_limit_is_refused_within_400_mb_and_ten_seconds_of_cpu(tmp_path):
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 14), done.stdout + done.stderr
    assert len(done.stdout) < 3000


HOSTILE = ["../../x.json", "a/b.json", "a?b=1#.json", "a%2F.json", "x');DROP TABLE horizons;--.json", "=1+1.json"]
HOSTILE += [
    "<script>.json",
    "a\nforged.json",
    "\x1b[2Ja.json",
    "a\0.json",
    "\ud800.json",
    "70::a.json",
    "a" * 999 + ".json",
]
ODD_BUT_VALID = ["...json", "-1.json", ":smile:.html", "--help.json"]


def look_at_the_outputs(folder):
    page, table = live_report(folder), ledger_csv(folder, "horizons")
    assert "<script" not in page
    assert RICH.reveal() not in page + table
    assert {"'-1.json", "'--help.json"} <= {line.split(",")[0] for line in table.splitlines()}


def test_a_name_that_could_be_taken_for_code_is_never_used_and_an_odd_one_stays_text():
    class Strange(Day):
        """A simulation whose streams have awkward names."""

        async def inject_faults(self):
            answer = self.market.answer

            async def listing(request):
                if request.target == "/points":
                    asked.update(item.stream for item in read_items(request.body))
                elif "lagged" in request.target:
                    asked.add(request.target.removeprefix("/lagged/").split("?count=")[0])
                response = await answer(request)
                if request.target in ("/budgets", "/sponsors"):
                    return Response(200, json.dumps(json.loads(response.body) | dict.fromkeys(HOSTILE, 1)).encode())
                return response

            self.market.answer = listing
            for name in ODD_BUT_VALID:
                self.market.add(name, 100, lambda last: self.rng.normal())
            await super().inject_faults()
            played.update(horizon.stream for horizon in self.machine.crawler.context.ledger.entries)

    for seed in (1, 3):
        asked, played = set(), set()
        day = Strange(seed, pace=1, only=["500"]).run(look_at_the_outputs if seed == 1 else None)
        assert not day.broken
        assert played == set(day.market.sources)
        assert asked == played


def test_a_series_name_cannot_lead_out_of_the_folder_for_scenarios(tmp_path):
    names = ["../../out", "/tmp/abs", "..", "<b>[red]", "=1+1"]
    rows = [f"{name},{START + 60 * row:.0f},{row % 5}" for row in range(12) for name in names]
    (tmp_path / "panel.csv").write_text("\n".join(["series,time,value", *rows]))
    crawler("backtest", tmp_path / "panel.csv", "--scenarios-out", tmp_path / "a/b/c")
    assert [path.parent for path in tmp_path.rglob("*.npz")] == [tmp_path / "a/b/c"] * len(names)


@fuzz
@given(st.lists(st.text(max_size=300), max_size=5))
def test_any_labels_give_distinct_valid_names(labels):
    names = stream_names(labels)
    assert len(set(filter(is_valid_name, names))) == len(labels)
