import asyncio
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from crawler.service.notify import watchdog_job
from tests.support import ROOT

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
each_unit = pytest.mark.parametrize("unit", sorted((ROOT / "systemd").glob("*.service")), ids=lambda path: path.name)


def analyse(*arguments):
    done = subprocess.run(["systemd-analyze", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@needs_systemd
@each_unit
def test_systemd_finds_no_fault(unit, tmp_path):
    installed = tmp_path / unit.name
    installed.write_text(unit.read_text().replace("/opt/forecast-crawler/bin", str(Path(sys.executable).parent)))
    assert unit.stem not in analyse("verify", installed).stderr


@needs_systemd
@each_unit
def test_exposure_is_under_two(unit):
    report = analyse("security", "--offline=true", unit).stdout
    assert float(re.search(r"Overall exposure level.*?: (\d+\.\d)", report)[1]) < 2


def test_the_watchdog_is_fed_only_by_progress(tmp_path, monkeypatch):
    heartbeats = [0]
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "n"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.setblocking(False)
        job = watchdog_job(lambda: heartbeats[0], lambda: "Playing")
        asyncio.run(job.run())
        with pytest.raises(BlockingIOError):
            systemd.recv(99)
        heartbeats[0] += 1
        asyncio.run(job.run())
        assert systemd.recv(99) == b"WATCHDOG=1\nSTATUS=Playing"
