"""One pass through each library that the product leans on. `make lowest` runs it at their lower bounds."""

import json
import subprocess
import sys

import numpy as np
import requests

from tests.exchange.support import logged, process
from tests.support import crawler, write_csv


# First, since it has no time limit, and a new environment compiles the kernels.
def test_a_parallel_backtest_fits_the_classical_models(tmp_path):
    (config := tmp_path / "c.yaml").write_text("strategies: [{use: [arima, holt_winters]}]")
    rng = np.random.default_rng(0)
    files = [write_csv(tmp_path / f"{name}.csv", rng.normal(size=150)) for name in "ab"]
    eager = (
        "from crawler.analysis import backtest; backtest.MIN_ROWS_FOR_PARALLEL = 0; import crawler.cli as c; c.main()"
    )
    options = ["--config", config, "--delays", "70", "--jobs", "2", "--json"]
    done = subprocess.run([sys.executable, "-c", eager, "backtest", *files, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["streams"], result["faults"]) == (2, [])
    assert result["delays"][0]["crps_over_naive"] < 0.8


def test_a_daemon_publishes_plays_serves_and_reports(tmp_path):
    (config := tmp_path / "c.yaml").write_text(
        "state_dir: state\nmonitoring: {port: 0}\nlogging: {format: json}\nexchange: {delays: [1]}\n"
        "feeds: [{name: a, machine: memory_megabytes, every: 0.5}, {name: b, command: [echo, '[1]'], path: '[0]'}]"
    )
    with process("run", "--config", config, "--port", 0) as daemon:
        exchange, monitor = logged(daemon, "listening")["url"], logged(daemon, "monitoring")["url"]
        logged(daemon, "rewards")
        assert requests.get(f"{exchange}/live/b.json").json() == "1.0"
        assert requests.get(f"{exchange}/forecast/a.json").json()["horizons"][0]["origin"] == "players"
        assert "crawler_healthy 1.0" in requests.get(f"{monitor}/metrics").text
        daemon.terminate()
        assert daemon.wait() == 0
    assert "Leaderboard" in crawler("status", "--config", config).stdout
    crawler("report", "--config", config, "--out", tmp_path / "report.html")
    assert "<img" in (tmp_path / "report.html").read_text()
