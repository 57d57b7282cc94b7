"""`crawler run` as a real process."""

import contextlib
import json
import os
import signal
import socket
import stat
import subprocess

import numpy as np
import pytest

from tests.exchange import support
from tests.support import CRAWLER, crawler, vectors, write_csv


@contextlib.contextmanager
def running(*arguments, **environment):
    command = [*CRAWLER, "run", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, event):
    for line in process.stderr:
        if (logged := json.loads(line))["event"] == event:
            return logged
    pytest.fail(f"it ended without {event}")


def status(folder):
    return json.loads(crawler("status", "--state-dir", folder, "--json").stdout)


def test_with_no_configuration_it_plays_notifies_systemd_and_stops_cleanly(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}")
        systemd.settimeout(200)
        with running("--state-dir", tmp_path, NOTIFY_SOCKET=f"@{tmp_path}", WATCHDOG_USEC="2000000") as process:
            assert systemd.recv(999) == b"READY=1"
            assert systemd.recv(999).startswith(b"WATCHDOG=1\nSTATUS=")
            assert wait_for(process, "summary")["submissions"] > 0
            assert status(tmp_path)["name"]
            process.terminate()
            while systemd.recv(999) != b"STOPPING=1":
                pass
            wait_for(process, "stopped")
            assert process.wait() == 0
    assert stat.S_IMODE((tmp_path / "write_key").stat().st_mode) == 0o600
    assert status(tmp_path)["streams"] >= 8


def test_a_replay_is_paid_agrees_with_the_exchange_and_resumes(tmp_path):
    rng = np.random.default_rng(0)
    files = [write_csv(tmp_path / f"{name}.csv", rng.poisson(5, 3000)) for name in "ab"]
    known = vectors("keys")["keys"][0]
    (tmp_path / "write_key").write_text(known["key"] + "\n")
    command = ["run", "--state-dir", tmp_path / "state", "--replay", *files, "--speed", 600, "--duration", 3]
    seen = []
    for _ in range(2):
        logged = crawler(*command, env=os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}).stderr
        assert known["key"] not in logged
        seen.append(status(tmp_path / "state"))
        (ours,) = (row for row in seen[-1]["leaderboard"] if row["ours"])
        assert (seen[-1]["name"], seen[-1]["streams"]) == (known["animal"], 2)
        assert (seen[-1]["balance"], seen[-1]["settlements"]) == (ours["balance"], ours["settlements"])
    assert 0 < seen[0]["settlements"] < seen[1]["settlements"]
    assert "Leaderboard" in crawler("status", "--state-dir", tmp_path / "state").stdout


def test_sighup_takes_a_good_configuration_and_rejects_a_bad_one(tmp_path):
    config = tmp_path / "c.yaml"
    base = "exchange: {demo: [simulations], rivals: []}\nlogging: {summary_seconds: 2}\n"
    config.write_text(base)
    with running("--state-dir", tmp_path, "--config", config) as process:
        wait_for(process, "summary")
        config.write_text("strems: 1")
        process.send_signal(signal.SIGHUP)
        assert "did you mean" in wait_for(process, "reload_rejected")["reason"]
        config.write_text(base + "streams: {exclude: die}")
        process.send_signal(signal.SIGHUP)
        assert wait_for(process, "horizons_left")["examples"][0].endswith("die.json")


def test_a_bad_configuration_ends_with_the_code_that_systemd_does_not_restart_on(tmp_path):
    (tmp_path / "c.yaml").write_text("seed: many")
    for command in (["run", "--config"], ["check"]):
        done = crawler(*command, tmp_path / "c.yaml", check=False)
        assert done.returncode == 2
        assert "c.yaml:1: seed" in done.stderr


def test_a_lone_exchange_obeys_a_reloaded_summary_interval(tmp_path):
    (config := tmp_path / "c.yaml").write_text("exchange: {demo: [], rivals: []}\nlogging: {summary_seconds: 2}")
    with support.process("exchange", "--config", config, "--port", 0, "--duration", 12) as host:
        support.logged(host, "summary")
        config.write_text("exchange: {demo: [], rivals: []}\nlogging: {summary_seconds: 3600}")
        host.send_signal(signal.SIGHUP)
        support.logged(host, "reloaded")
        assert [json.loads(line)["event"] for line in host.stderr] == ["stopped"]
