"""The files of `crawler init watcher` against a real node_exporter, Prometheus and Alertmanager, on loopback.

Only the ports and the pace are changed. One feed is added, of series whose values and past the test writes.
"""

import contextlib
import json
import math
import random
import re
import shutil
import signal
import socket
import subprocess
import threading
import time

import pytest
import requests
from ruamel.yaml import YAML

from crawler.cli import main
from crawler.forecasting.warm_up import warm_up
from crawler.game.rules import Terms
from crawler.runtime.array_codec import decode
from crawler.runtime.database import reading
from tests.support import CRAWLER, ROOT

PROGRAMS = ("prometheus", "promtool", "prometheus-node-exporter", "prometheus-alertmanager")
MISSING = [name for name in PROGRAMS if not shutil.which(name)]
NODE, PROMETHEUS, ALERTMANAGER, CRAWLER_PORT = "9100", "9090", "9093", "9470"
ODD_TEXT = 'a "b"\\\n100% é {{ . }} <i>'
QUEUES = {"mail": f',note={json.dumps(ODD_TEXT, ensure_ascii=False)},quantile="0.9"', "print": "", "post": ""}
PAST_SECONDS = 3000

pytestmark = pytest.mark.skipif(bool(MISSING), reason=f"not installed: {', '.join(MISSING)}")


class Stack(contextlib.ExitStack):
    """The four programs, in a folder of their own."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.levels, self._rng = folder, dict.fromkeys(QUEUES, 20), random.Random(0)
        with contextlib.ExitStack() as probes:
            free = [probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)]
        self.addresses = {
            port: f"127.0.0.1:{own}"
            for port, own in zip((NODE, PROMETHEUS, ALERTMANAGER, CRAWLER_PORT), free, strict=True)
        }

    def start(self):
        main(["init", "watcher", "--out", str(self.folder / "watcher.yaml")], standalone_mode=False)
        self._adapt_files()
        self._write_past()
        stop = threading.Event()
        (writer := threading.Thread(target=self._write_values, args=[stop])).start()
        self.callback(writer.join)
        self.callback(stop.set)
        listen = {port: f"--web.listen-address={address}" for port, address in self.addresses.items()}
        collectors = [f"--collector.{name}" for name in ("cpu", "meminfo", "filesystem", "netdev", "textfile")]
        only = "--collector.disable-defaults", *collectors, "--collector.textfile.directory=."
        self._run("prometheus-node-exporter", listen[NODE], *only)
        alone = "--cluster.listen-address=", "--storage.path=alerts"
        self._run("prometheus-alertmanager", listen[ALERTMANAGER], "--config.file=alertmanager.yml", *alone)
        # Too few samples for the past in one page.
        limited = "--storage.tsdb.path=data", "--query.max-samples=2500"
        self._run("prometheus", listen[PROMETHEUS], "--config.file=prometheus.yml", *limited)
        self.daemon = self._run(*CRAWLER, "run", "--config", "watcher.yaml")

    def save_config(self):
        (self.folder / "watcher.yaml").write_text(json.dumps(self.config))

    def reload(self):
        self.save_config()
        self.daemon.send_signal(signal.SIGHUP)

    def get(self, port, route, **query):
        return requests.get(f"http://{self.addresses[port]}{route}", query, timeout=10)

    def query(self, expression):
        reply = self.get(PROMETHEUS, "/api/v1/query", query=expression).json()
        assert reply["status"] == "success", (expression, reply)
        return reply["data"]["result"]

    def answer(self, expression):
        """Its series, once there are any."""
        return self.eventually(lambda: self.query(expression))

    def value(self, expression):
        (series,) = self.answer(expression)
        return float(series["value"][1])

    def alert(self, name, stream, is_direct=False):
        """The alert in Alertmanager: from the rules, or directly from the daemon, which adds the value."""

        def found():
            alerts = self.get(
                ALERTMANAGER, "/api/v2/alerts", filter=[f"alertname={name}", f'stream=~"{stream}"']
            ).json()
            return next((each for each in alerts if ("value" in each["annotations"]) == is_direct), None)

        return self.eventually(found)

    def eventually(self, ask):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with contextlib.suppress(requests.RequestException):
                if answer := ask():
                    return answer
            time.sleep(0.2)
        logs = "".join(f"\n{path.name}:\n{path.read_text()[-3000:]}" for path in self.folder.glob("*.log"))
        pytest.fail(f"it never happened{logs}")

    def _adapt_files(self):
        def read(name):
            text = (self.folder / name).read_text()
            return re.sub(r"127\.0\.0\.1:(\d+)", lambda found: self.addresses[found[1]], text)

        (self.folder / "prometheus.yml").write_text(read("prometheus.yml").replace("15s", "1s"))
        config = self.config = YAML(typ="safe").load(read("watcher.yaml"))
        queues = config["feeds"][0] | {"name": "queue", "query": "queue_length", "history_days": PAST_SECONDS / 86400}
        config["feeds"] = [feed | {"every": 2, "history_days": 0} for feed in config["feeds"]] + [queues | {"every": 1}]
        config |= {"state_dir": "state", "monitoring": {"port": int(self.addresses[CRAWLER_PORT].split(":")[1])}}
        # Between the written past and the first scrape, Prometheus repeats the last value.
        config["watch"]["alerts"].append({"match": "queue.*", "frozen": False})
        config["watch"]["notify"] = [{"alertmanager": f"http://{self.addresses[ALERTMANAGER]}"}]
        self.save_config()

    def _line(self, queue, level, more=""):
        return f'queue_length{{queue="{queue}"{QUEUES[queue]}{more}}} {self._rng.gauss(level, 1)}'

    def _write_past(self):
        now, target = int(time.time()), f',job="node",instance="{self.addresses[NODE]}"'
        lines = [f"{self._line(queue, 20, target)} {at}" for queue in QUEUES for at in range(now - PAST_SECONDS, now)]
        (self.folder / "past.txt").write_text("\n".join([*lines, "# EOF\n"]))
        command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "past.txt", "data"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def _write_values(self, stop):
        while not stop.wait(0.3):
            (self.folder / "new").write_text("".join(f"{self._line(*each)}\n" for each in dict(self.levels).items()))
            (self.folder / "new").replace(self.folder / "queues.prom")

    def _run(self, *command):
        log = self.enter_context((self.folder / f"{command[0].split('/')[-1]}.log").open("w"))
        process = self.enter_context(subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log))
        self.callback(process.kill)
        return process


@pytest.fixture
def stack(tmp_path):
    warm_up(Terms(), lambda: None, watches=True)  # so that the daemon has nothing to compile
    with Stack(tmp_path) as running:
        running.start()
        yield running


def test_from_node_exporter_to_alertmanager(stack):
    check_forecasts(stack)
    check_history(stack)
    stack.levels["mail"] = 97
    del stack.levels["post"]
    stack.config["watch"]["alerts"].insert(0, {"match": "memory_percent.*", "above": 0.001})
    stack.reload()
    check_alerts(stack)
    check_rules(stack)
    check_dashboard(stack)
    del stack.config["watch"]["alerts"][0]
    stack.reload()
    stack.eventually(lambda: not stack.get(ALERTMANAGER, "/api/v2/alerts", filter='stream=~"memory_percent.*"').json())
    asked = (ROOT / "docs/watching.md").read_text().split("| To see |")[1].split("\n\n")[0]
    assert len([stack.query(expression) for expression in re.findall(r"`(.*)`", asked)]) == 3
    text = stack.get(CRAWLER_PORT, "/metrics").text
    linted = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert {line.split(" ", 1)[1] for line in linted.stderr.splitlines()} == {
        'non-summary metrics should not have "quantile" label'
    }


def check_forecasts(stack):
    node = stack.addresses[NODE]
    for feed in ("cpu_percent", "memory_percent"):
        assert stack.value(f'count(crawler_forecast{{feed="{feed}", instance="{node}"}})') == 4 * 5
    assert stack.value('crawler_forecast{queue="print", horizon="10m", quantile="0.5"}') == pytest.approx(20, abs=3)
    (mail,) = stack.answer('crawler_expected{queue="mail", quantile="0.5"}')
    assert mail["metric"] | {"stream": ""} == {
        **{"__name__": "crawler_expected", "stream": "", "feed": "queue", "quantile": "0.5", "metric": "queue_length"},
        **{"job": "node", "instance": node, "queue": "mail", "note": ODD_TEXT, "exported_quantile": "0.9"},
    }
    assert stack.value('crawler_feed_series{feed="queue"}') == 3
    listed = stack.get(CRAWLER_PORT, "/forecasts", match="queue.*").json()["streams"]
    assert sorted(each["labels"]["queue"] for each in listed) == sorted(QUEUES)


def check_history(stack):
    """The stored points are those that were written, though Prometheus refused the first pages."""

    def stored():
        query = "SELECT checksum, state FROM stream_histories WHERE stream LIKE '%.print.json' AND part = 'recent'"
        with reading(stack.folder / "state") as connection:
            return next((decode(*row) for row in connection.execute(query)), None)

    points = stack.eventually(stored)
    written = re.findall(r'"print".* (\S+) (\d+)\n', (stack.folder / "past.txt").read_text())
    past = {int(at): float(value) for value, at in written}
    found = [
        past[int(at)] == value for at, value in zip(points["times"], points["values"], strict=True) if int(at) in past
    ]
    assert (len(found) > 1900, all(found), points["count"] > 2048) == (True, True, True)
    assert 'code="422",handler="/api/v1/query_range"' in stack.get(PROMETHEUS, "/metrics").text


def check_alerts(stack):
    summary = stack.alert("LimitNear", "memory_percent.*")["annotations"]["summary"]
    assert re.fullmatch(r"memory_percent\.\S+ is [\d.]+, and is or will soon be above its limit of 0.001", summary)
    stack.alert("LimitNear", "memory_percent.*", is_direct=True)
    ruled, direct = (stack.alert("Anomaly", "queue.*mail.*", is_direct) for is_direct in (False, True))
    assert ruled["labels"]["note"] == direct["labels"]["note"] == ODD_TEXT
    came, expected = re.fullmatch(r"\S+ is high, at (\S+); expected (\S+)", ruled["annotations"]["summary"]).groups()
    assert (float(came), float(expected)) == (pytest.approx(97, abs=6), pytest.approx(20, abs=3))
    stack.alert("Silence", "queue.*post")
    assert not stack.query('crawler_forecast{queue="post"}')
    assert stack.value('crawler_alerting{queue="print"}') == 0


def check_rules(stack):
    rules = [
        rule for group in stack.get(PROMETHEUS, "/api/v1/rules").json()["data"]["groups"] for rule in group["rules"]
    ]
    assert len(rules) == (stack.folder / "alerts.yml").read_text().count("- alert:")
    assert {rule["health"] for rule in rules} == {"ok"}
    assert {rule["name"] for rule in rules if rule["state"] == "firing"} == {"Anomaly", "LimitNear", "Silence"}
    for name in {name for rule in rules for name in re.findall(r"crawler_\w+", rule["query"])}:
        stack.answer(name)


def check_dashboard(stack):
    """Each query is valid, and gives data once it no longer looks back a whole horizon."""
    dashboard = json.loads((stack.folder / "dashboard.json").read_text())
    chosen = {"feed": ".*", "stream": f"memory_percent.{stack.addresses[NODE]}", "horizon": "10m"}

    def filled(expression):
        return re.sub(r"\$(\w+)", lambda found: chosen[found[1]], expression)

    for variable in (each for each in dashboard["templating"]["list"] if each["type"] == "query"):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
        options = stack.get(PROMETHEUS, f"/api/v1/label/{label}/values", **{"match[]": selector}).json()["data"]
        assert any(re.fullmatch(chosen[variable["name"]], each) for each in options)
    for expression in (filled(target["expr"]) for panel in dashboard["panels"] for target in panel["targets"]):
        stack.query(expression)
        result = stack.answer(expression.replace("offset 10m", ""))
        assert all(math.isfinite(float(each["value"][1])) for each in result), expression
