import re
import socket
import subprocess
import sys
import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from crawler.analysis.problem_log import MAX_FAULTS
from crawler.analysis.report_data import read_report_data
from crawler.analysis.status import read_status
from crawler.exchange.feeds.publisher import FeedStatus
from crawler.runtime.database import reading
from crawler.service import health
from tests.exchange.support import logged, process
from tests.support import ROOT, START, World, crawler, make_recording


def test_metrics_agree_with_status_and_are_those_that_the_manual_and_the_alerts_name(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "monitoring: {port: 0}\nexchange: {delays: [1], rivals: [baseline], z_streams: false}\nstate_dir: state\n"
        "feeds: [{name: load, machine: load, every: 0.5}, {name: broken, command: ['false'], every: 0.5}]"
    )
    with process("run", "--config", config) as daemon:
        url = logged(daemon, "monitoring")["url"]
        logged(daemon, "rewards")
        assert url.startswith("http://127.0.0.1:")
        assert requests.get(f"{url}/health").json() == {"healthy": True, "trouble": None}
        text = requests.get(f"{url}/metrics").text
        assert read_status(tmp_path / "state")["running"]
        daemon.terminate()
        assert daemon.wait() == 0
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    values = {each.name: each.value for each in samples if each.name.startswith("crawler_")}
    status = read_status(tmp_path / "state")
    assert {each.labels["stream"] for each in samples if "stream" in each.labels} == {"load"}
    assert 0 < values["crawler_settlements_total"] <= status["settlements"]
    assert (status["running"], status["faults"][0]["event"]) == (False, "feed_failed")
    assert 0 < values["crawler_faults_total"] <= status["faults"][0]["count"]
    declared = set(re.findall(r"# TYPE (crawler_\w+)", text))
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("monitoring.md", "watching.md"))
    assert declared == set(re.findall(r"crawler_\w+", manual))
    assert declared > set(re.findall(r"crawler_\w+", (ROOT / "config/alerts.yml").read_text()))


def test_the_rivals_on_another_host_are_recorded_for_the_report(tmp_path):
    (tmp_path / "host.yaml").write_text(
        "exchange: {delays: [1], rivals: [baseline], z_streams: false}\nfeeds: [{name: a, machine: load, every: 0.2}]"
    )
    with process("exchange", "--config", tmp_path / "host.yaml", "--port", 0) as host:
        url = logged(host, "listening")["url"]
        (tmp_path / "c.yaml").write_text(f"exchange: {{url: '{url}'}}\nstate_dir: state")
        for _ in range(2):  # the board is read at the start, and is empty until someone has played
            crawler("run", "--config", tmp_path / "c.yaml", "--duration", 4)
    status = read_status(tmp_path / "state")
    with reading(tmp_path / "state") as connection:
        balances = read_report_data(connection).balances
    assert set(balances) == {status["name"], "Sponsor's baseline"}
    assert balances[status["name"]][-1] == status["balance"]


def test_a_taken_port_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (tmp_path / "c.yaml").write_text(f"monitoring: {{port: {taken.getsockname()[1]}}}\nexchange: {{demo: []}}")
        done = crawler("run", "--config", tmp_path / "c.yaml", check=False)
    assert done.returncode == 1
    assert "monitoring.port" in done.stderr


@pytest.fixture
def world():
    return World([make_recording("a.json", range(20))], {"strategies": [{"use": ["last"]}]})


def test_health_fails_when_the_loop_or_the_exchange_stops(world, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(health.time, "monotonic", lambda: now[0])
    monitor = health.HealthMonitor(world.crawler, world.database)
    assert monitor.trouble() == "the exchange has yet to answer"
    for act, expected in [
        (lambda: None, "the loop is not making progress"),
        (lambda: setattr(world.crawler.progress, "heartbeats", 1000), "the exchange is not answering"),
        (lambda: world.run(90), None),
    ]:
        now[0] += 61
        act()
        monitor.check()
        assert (monitor.trouble(), monitor.is_stuck()) == (expected, expected == health.STUCK)


def test_health_fails_while_a_feed_is_silent(world):
    quick, daily, unknown = feeds = [
        FeedStatus(name, period, START) for name, period in (("quick", 5), ("daily", 86400), ("unknown", None))
    ]
    monitor = health.HealthMonitor(world.crawler, world.database, feeds)
    world.run(50)
    assert monitor.trouble() is None
    world.run(130)
    assert monitor.trouble() == "the feed quick has given no value for 3 minutes"
    quick.last_success = world.driver.now()
    assert monitor.trouble() is None
    daily.error = unknown.error = "HTTP 500"
    assert list(monitor.silent_feeds()) == ["unknown"]


def test_the_endpoint_names_a_feed_that_has_gone_silent(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "monitoring: {port: 0}\nexchange: {rivals: []}\nfeeds: [{name: broken, command: ['false'], every: 0.2}]"
    )
    impatient = (
        "from crawler.service import health; health.MIN_SILENCE_SECONDS = 0; from crawler.cli import main; main()"
    )
    command = [sys.executable, "-c", impatient, "run", "--config", config, "--duration", "30"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        url = logged(daemon, "monitoring")["url"]
        while "broken.json" not in (reply := requests.get(f"{url}/health")).text:
            time.sleep(0.2)
        metrics = requests.get(f"{url}/metrics").text
        is_live = requests.get(f"{url}/health/live").ok
        daemon.terminate()
    assert is_live, "a restart would not cure a silent feed"
    assert (reply.status_code, "crawler_silent_feeds 1.0" in metrics) == (503, True)


def test_only_the_latest_faults_are_kept(world):
    monitor = health.HealthMonitor(world.crawler, world.database)
    for number in range(200):
        for _ in range(2):
            monitor.record_warning({"event": "request_failed", "reason": f"{number} \ud800", "count": 3})
            world.database.save()
    rows = world.database.connection.execute("SELECT reason, count FROM faults ORDER BY last_at").fetchall()
    assert (len(rows), rows[-1]) == (MAX_FAULTS, (r"199 \ud800", 6))
