"""Installs the package outside the checkout, borrowing only this environment's dependencies."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import ROOT

UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
"""Root without its capabilities obeys file modes, and can still reach a Python in its own home."""

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it needs a git checkout")


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stderr
    return done


def install(source, place):
    """Returns the contents of what was installed."""
    venv.create(place, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": place}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    quickly = ["--no-deps", "--no-build-isolation", "--no-compile", "--ignore-installed"]
    call(place / "bin/python", "-m", "pip", "install", *quickly, source, cwd=place)
    files = [
        path for part in (packages / "crawler", packages / "strategies", place / "share") for path in part.rglob("*")
    ]
    return {path.relative_to(place): path.read_bytes() for path in files if path.is_file()}


def test_a_wheel_and_git_install_alike_and_the_unit_runs_with_two_writable_folders(tmp_path):
    root = tmp_path
    clone, opt, etc = root / "clone", root / "opt/forecast-crawler", root / "etc/forecast-crawler"
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    for git in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -m all",
    ):
        call("git", *git.split(), cwd=clone)
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=clone)
    installed = install(next(clone.glob("dist/*.whl")), opt)
    assert installed == install(f"git+{clone.as_uri()}", root / "from-git")

    def placed(text):
        return (
            re.sub(r"(?<![\w-])(?=/(opt|etc)/)", str(root), text)
            .replace("%S", f"{root}/lib")
            .replace("%C", f"{root}/cache")
        )

    steps = (ROOT / "docs/operation.md").read_text().split("```")[1].splitlines()[3:-1]
    (root / "etc/systemd/system").mkdir(parents=True)
    call("bash", "-ec", placed("\n".join(steps)), cwd=root)
    unit = placed((root / "etc/systemd/system/forecast-crawler.service").read_text())
    settings = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    credential, source = settings["LoadCredential"].split(":")
    state, cache = root / "lib" / settings["StateDirectory"], root / "cache" / settings["CacheDirectory"]
    for folder in (state, cache, credentials := root / "credentials"):
        folder.mkdir(parents=True)
    shutil.copyfile(source, credentials / credential)
    call("chmod", "-R", "a+rX,a-w", opt, etc, credentials)
    assert subprocess.run([*UNPRIVILEGED, "touch", opt / "probe"], capture_output=True).returncode
    environment = dict(each.split("=") for each in settings["Environment"].split())
    environment |= {"HOME": "/nonexistent", "CREDENTIALS_DIRECTORY": credentials}
    call(*settings["ExecStartPre"].removeprefix("+").split(), cwd="/", env=environment)
    log = call(*UNPRIVILEGED, *settings["ExecStart"].split(), "--duration", 5, cwd="/", env=environment).stderr
    events = [json.loads(line) for line in log.splitlines()]
    assert not [event for event in events if event["level"] != "info" and event["event"] != "surprise"]
    assert json.loads(call(opt / "bin/crawler", "status", "--json", "--state-dir", state).stdout)["submissions"] > 0
    assert list(cache.rglob("*.kernel"))
    assert str(opt) in call(opt / "bin/python", "-c", "import crawler; print(crawler.__file__)", cwd="/").stdout
    call(opt / "bin/crawler", "report", "--state-dir", state, cwd=root)
    assert "<img" in (root / "report.html").read_text()
