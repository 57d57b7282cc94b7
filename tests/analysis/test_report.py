"""The report, as a browser shows it."""

import base64
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from crawler.analysis.backtest import backtest
from crawler.analysis.report import backtest_report, charts, live_report
from crawler.analysis.report_data import Trace
from crawler.config import Config
from crawler.files import read_recordings
from crawler.service.health import HealthMonitor
from crawler.watch.recorder import WatchRecorder
from tests.support import START, make_recording, stamps, write_csv
from tests.watch.support import PAST, noise, watching

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture
def browse(tmp_path):
    """Opens a report, and checks that it asks for nothing, draws every chart and fits a phone."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")

    def opened(html):
        (path := tmp_path / "report.html").write_text(html)
        requests, console_errors = [], []
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
            page = browser.new_page(viewport={"width": 420, "height": 800})
            page.on("request", lambda request: requests.append(request.url))
            page.on("console", lambda message: console_errors.append(message.text))
            page.goto(path.as_uri())
            images = page.evaluate("[...document.images].map(each => [each.alt, each.naturalWidth, each.src])")
            assert page.evaluate("document.documentElement.scrollWidth") <= 420
            text = page.inner_text("body")
            browser.close()
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert not console_errors
        assert all(width > 100 for _, width, _ in images)
        drawn = {alt: ElementTree.fromstring(base64.b64decode(source.split(",")[1])) for alt, _, source in images}
        return text, {alt: "".join(svg.itertext()) for alt, svg in drawn.items()}

    return opened


def test_a_live_folder(played, browse):
    text, drawn = browse(live_report(played.folder))
    assert f"{played.player.balance:+,.1f}" in text
    assert played.nasty.replace("\x1b", r"\x1b") in text
    expected = {"Cumulative rewards", "Strategy weights", "70 s ahead", "910 s ahead", "-wave", "refused", "z2~a~b~70"}
    assert set(drawn) == expected
    assert "_<i>$k$" in drawn["Strategy weights"]


def test_a_watchers_folder_opens_with_its_incidents(tmp_path, browse):
    values = {"calm": noise(PAST + 99, 5), "disk": 70 + np.arange(PAST + 99) / 200, "stuck": noise(PAST + 99)}
    values["stuck"][PAST + 10 :] += 60
    recordings = [make_recording(f"{name}.json", own, start=START - 60 * PAST) for name, own in values.items()]
    world = watching(recordings, {"match": "disk", "above": 90, "severity": "<b>page</b>"}, tmp_path / "state")
    world.database.note("player", {"name": "Us", "code": "us", "url": None})
    world.jobs.append(WatchRecorder(world.watcher, world.driver, world.database).job())
    HealthMonitor(world.run(20 * 60).crawler, world.database).check(running=False)
    world.close()
    text, drawn = browse(live_report(tmp_path / "state"))
    assert text.startswith("Watching 3 streams")
    assert re.search(r"Alerts firing\s+2\s+Alerts resolved\s+0", text)
    shown = [each["summary"] for each in world.changes] + ["<b>page</b>", "above 90", "Us on the embedded exchange"]
    assert all(0 < text.index(each) < text.index("Balance") for each in shown)
    assert set(values) <= set(drawn)


def test_a_backtest_of_a_panel_and_a_lone_file(tmp_path, browse):
    rng = np.random.default_rng(0)
    rows = [f"s{number},{time:.0f},{rng.normal(5):.3f}\n" for number in range(30) for time in stamps(45)]
    (panel := tmp_path / "<i>panel.csv").write_text("series,time,value\n" + "".join(rows))
    recordings = read_recordings([panel, write_csv(tmp_path / "lone.csv", rng.poisson(3, 60))])
    config = Config.model_validate(
        {"exchange": {"delays": [70], "rivals": ["baseline"]}, "strategies": [{"use": ["kde"], "confidence": {}}]}
    )
    result = backtest(recordings, config.plan(), config.exchange, trace=("lone",))
    history = result.pop("report_data")
    assert {name: line[-1] for name, line in history.balances.items()} == pytest.approx(result["balances"])
    assert history.calibration[70].sum() == result["delays"][0]["scored"]
    assert result["balances"] == backtest(recordings, config.plan(), config.exchange)["balances"]
    assert len(history.traces) == 24
    text, drawn = browse(backtest_report(result, history))
    assert {"lone", "<i>panel"} <= set(drawn)
    assert "Sponsor's baseline" in drawn["Cumulative rewards"]
    assert "Error against coverage" in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[1.0], [5.0] * 9, [1e100, -1e100, 0], [1e-300, 2e-300]])
@pytest.mark.parametrize("times", [(0.0, 0.001), (1.7e9, 60), (-3e9, 3e8), (9e11, 60)])
def test_awkward_streams_are_drawn(values, times):
    with charts.style():
        assert "<svg" in charts.fan(Trace(stamps(len(values), times[1], times[0]), np.array(values), {}))
