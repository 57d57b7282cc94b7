"""A contest's results: accuracy, standings over time, the page, the report and the exports."""

import asyncio
import csv
import io
import shutil
import sqlite3

import numpy as np
import pytest
import requests
from click.testing import CliRunner

from crawler.cli import main
from crawler.exchange.server import standings
from crawler.exchange.server.accuracy import read_own_accuracy
from crawler.exchange.wire import Request
from crawler.game.crps import pool_crps
from crawler.runtime.database import FILE_NAME, Database
from tests.exchange.support import ALICE, BOB, OWNER, RICH, Host, client, joined, serving

HOSTILE = "=1<img src=x onerror=alert(1)>"
ADMIT = [
    {"code": OWNER.code, "roles": "publisher"},
    {"code": ALICE.code, "name": HOSTILE},
    {"code": BOB.code, "name": "Blue"},
]
CONTEST = {"server": {"admit": ADMIT}, "delays": [1], "z_streams": False}
SCENARIOS = {ALICE: np.linspace(-2, 2, 225), BOB: np.linspace(-1, 9, 225)}
SCALES = {"small.json": 1, "large.json": 1000}
TRUTHS = np.random.default_rng(0).normal(size=12)


def crps(scenarios, truth):
    return np.abs(scenarios - truth).mean() - np.abs(scenarios[:, None] - scenarios).mean() / 2


def mean_crps(scenarios):
    return np.mean([crps(scenarios, truth) for truth in TRUTHS])


def play(host, put=None, truths=TRUTHS):
    put = put or (lambda path, **parameters: host.ask("PUT", path, **parameters))
    for name, scale in SCALES.items():
        put(f"/live/{name}", write_key=OWNER.reveal(), value=0)
        for key, scenarios in SCENARIOS.items():
            put(f"/submit/{name}", write_key=key.reveal(), delay=1, values=joined(scale * scenarios))
    for truth in truths:
        host.clock.time += 10
        for name, scale in SCALES.items():
            put(f"/live/{name}", write_key=OWNER.reveal(), value=scale * truth)
    return host


def exported(folder, *table):
    result = CliRunner().invoke(main, ["export", *table, "--state-dir", str(folder)], catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(result.output)))


@pytest.mark.parametrize("seed", range(5))
def test_pool_crps_is_the_energy_form(seed):
    rng = np.random.default_rng(seed)
    submissions, truth = np.sort(rng.integers(0, 9, (seed + 2, 25)) * rng.random()), rng.normal(2, 3)
    own, pooled = pool_crps(list(submissions), truth)
    assert own == pytest.approx([crps(each, truth) for each in submissions])
    assert pooled == pytest.approx(crps(submissions.ravel(), truth))


def test_a_player_sees_its_crps_beside_the_crowds_and_retirement_keeps_the_ratio(tmp_path):
    host = play(Host(**CONTEST))
    own, crowd = mean_crps(SCENARIOS[ALICE]), mean_crps(np.concatenate([*SCENARIOS.values()]))
    database = Database(tmp_path)
    database.note("player", {"url": "http://127.0.0.1"})
    exchange = client(host.api, host.clock, ALICE, database)
    asyncio.run(exchange.account())
    database.save()
    seen = read_own_accuracy(database.connection)
    assert (seen["scored"], seen["relative_crps"]) == (24, pytest.approx(own / crowd))
    for row in seen["horizons"]:
        assert [row["crps"], row["crowd_crps"]] == pytest.approx(SCALES[row["stream"]] * np.array([own, crowd]))
    assert list(asyncio.run(exchange.leaderboard(5))) == [ALICE.animal, "Blue"]
    host.engine.retire({"large.json"})
    host.database.save()
    after = host.ask("GET", f"/accuracy/{ALICE.reveal()}")[1]
    assert (after["scored"], after["relative_crps"], len(after["horizons"])) == (24, pytest.approx(own / crowd), 1)


def test_the_standings_stay_bounded_and_span_the_contest(monkeypatch):
    monkeypatch.setattr(standings, "MAX_SAMPLES", 10)
    host = Host(**CONTEST)
    start = host.clock.time
    play(host, truths=np.zeros(60))
    times, winnings = np.array(standings.read_standings(host.database.connection, ALICE.code)).T
    assert 4 <= len(times) <= 10
    assert (times[0], times[-1] > start + 450) == (start + 10, True)
    assert winnings == pytest.approx(winnings[0] * ((times - start) / 5 - 1), rel=0.2)


def test_report_and_export_work_on_an_exchanges_folder(tmp_path):
    host = play(Host(folder=tmp_path, **CONTEST))
    won = {code: player.balance for code, player in host.engine.players.items()}
    rows = exported(tmp_path)
    assert [(row["rank"], row["name"], row["settlements"]) for row in rows] == [
        ("1", f"'{HOSTILE}", "24"),
        ("2", "Blue", "24"),
    ]
    assert [float(row["winnings"]) for row in rows] == pytest.approx([won[ALICE.code], won[BOB.code]])
    (row,) = (row for row in exported(tmp_path, "horizons") if (row["name"], row["stream"]) == ("Blue", "small.json"))
    assert float(row["crps"]) == pytest.approx(mean_crps(SCENARIOS[BOB]))
    assert len(exported(tmp_path, "balances")) == 2 * len(TRUTHS)
    report = ["report", "--state-dir", str(tmp_path), "--out", str(tmp_path / "r.html")]
    CliRunner().invoke(main, report, catch_exceptions=False)
    page = (tmp_path / "r.html").read_text()
    assert all(text in page for text in (f"{won[BOB.code]:+.2f}", "<h3>large", "&lt;img src=x"))
    host.database.close()
    with sqlite3.connect(tmp_path / FILE_NAME) as earlier_release:
        earlier_release.executescript("DROP TABLE exchange_accuracy; DROP TABLE exchange_standings")
    assert [row["relative_crps"] for row in exported(tmp_path)] == ["", ""]
    assert CliRunner().invoke(main, report).exit_code == 0


def test_the_page_is_kept_for_a_while_and_its_streams_come_in_pages():
    host = Host(z_streams=False)

    def page(query=""):
        return asyncio.run(host.api.answer(Request("GET", f"/{query}"))).body.decode()

    assert "Nobody has been paid" in page()
    names = [f"s{number:02}.json" for number in range(30)]
    host.ask("PUT", "/copula", write_key=OWNER.reveal(), names=joined(names), values=joined(range(30)))
    assert "<h3>" not in page()
    host.clock.time += 60
    assert [page(query).count("<h3>") for query in ("", "?page=2", "?page=999")] == [24, 6, 6]


def test_a_password_opens_the_page_and_nothing_else():
    with serving(**CONTEST) as host:
        for auth in (None, ("", "wrong"), ("", RICH.reveal()), ("é", "é")):
            reply = requests.get(host.url, auth=auth)
            assert (reply.status_code, reply.headers["WWW-Authenticate"][:5]) == (401, "Basic")
        assert requests.get(host.url, auth=("anyone", BOB.reveal())).status_code == 200
        assert requests.get(f"{host.url}/budgets", auth=("", BOB.reveal())).status_code == 401
        assert requests.put(f"{host.url}/live/a.json", {"value": 1}, auth=("", OWNER.reveal())).status_code == 400


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_logs_in_and_shows_names_as_text():
    from playwright.sync_api import sync_playwright

    with serving(**CONTEST) as host, sync_playwright() as playwright:
        play(host, lambda path, **parameters: requests.put(host.url + path, parameters))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, problems = browser.new_page(http_credentials={"username": "", "password": BOB.reveal()}), []
        page.on("console", lambda message: problems.append(message.text))
        page.goto(host.url)
        assert page.locator("#standings bdi").all_inner_texts() == [HOSTILE, "Blue"]
        assert (page.locator("img").count(), problems) == (0, [])
        winner, loser = (each.bounding_box() for each in page.locator("#history polyline").all())
        assert winner["y"] < loser["y"]
        assert min(winner["width"], winner["height"]) > 50
        forecast = page.locator("section", has_text="small").locator("td").all_inner_texts()
        quantiles = np.quantile(np.concatenate([*SCENARIOS.values()]), [0.05, 0.5, 0.95])
        assert list(map(float, forecast[1:4])) == pytest.approx(quantiles, abs=0.05)
