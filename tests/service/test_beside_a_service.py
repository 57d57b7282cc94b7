"""Keys and secret files, as the units lay them out and as root uses them."""

import json
import os
import pwd
import stat

import pytest
import requests
from click.testing import CliRunner

from crawler.cli import main
from crawler.config import load_config
from crawler.errors import InputError
from crawler.exchange.settings import ExchangeSettings
from crawler.runtime.database import Database
from crawler.runtime.secret_copies import copy_secrets, readable_copy
from crawler.service import identity, units
from crawler.service.state_dir import state_folder
from tests.exchange.support import ALICE, BOB, FLAT, OWNER, joined, serving

SERVICE_USER = 61234


@pytest.fixture
def service(tmp_path, monkeypatch):
    """The configuration and the state folder of an installed unit, which has played with ALICE's key."""
    config, folder = tmp_path / "etc/crawler.yaml", tmp_path / "lib/forecast-crawler"
    for name, path in (("SERVICE_CONFIG", config), ("STATE_ROOT", folder.parent), ("UNIT_FOLDER", config.parent)):
        monkeypatch.setattr(units, name, path)
    config.parent.mkdir()
    for name, text in (("crawler.yaml", ""), ("forecast-crawler.service", ""), ("write_key", ALICE.reveal())):
        config.with_name(name).write_text(text)
    database = Database(tmp_path / "lib/private/forecast-crawler")
    folder.symlink_to("private/forecast-crawler")
    identity.claim_ledger(database, folder, ALICE, ExchangeSettings())
    database.save()
    database.close()
    return config, folder


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_key_shows_the_services_identity_by_either_path(service):
    config, folder = service
    for option in (("--config", config), ("--state-dir", folder)):
        assert json.loads(run("key", "--json", *option).stdout)["code"] == ALICE.code
    assert not (folder / "write_key").exists()


@pytest.mark.parametrize("option", ["--config", "--state-dir"])
def test_withdraw_works_once_the_service_has_stopped(service, option, monkeypatch):
    monkeypatch.setattr("crawler.service.logs.configure_logging", lambda settings: None)
    config, folder = service
    with serving() as host:
        config.write_text(f"exchange: {{url: '{host.url}'}}")
        requests.put(f"{host.url}/live/a.json", {"write_key": OWNER.reveal(), "value": 1})
        requests.put(f"{host.url}/submit/a.json", {"write_key": ALICE.reveal(), "delay": 70, "values": joined(FLAT)})
        host.clock.time += 80
        assert "Horizons left: 1" in run("withdraw", "--all", option, config if option == "--config" else folder).output
        assert not host.engine.streams["a.json"].pools[70].newest
    assert (folder / "withdrawn").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write for another user")
def test_a_sponsors_key_that_root_mines_belongs_to_the_service(service):
    config, folder = service
    os.chown(folder, SERVICE_USER, SERVICE_USER)
    run("key", "--sponsor", "--config", config)
    status = (folder / "sponsor_key").stat()
    assert (status.st_uid, stat.S_IMODE(status.st_mode)) == (SERVICE_USER, 0o600)


def test_a_missing_key_is_not_replaced(service):
    config, folder = service
    config.with_name("write_key").write_text("")
    database = Database(folder)
    identity.record_sponsor(database, BOB)
    database.save()
    database.close()
    for name, key, flags in ((identity.PLAYER, ALICE, ()), (identity.SPONSOR, BOB, ("--sponsor",))):
        with pytest.raises(InputError, match=f"{key.animal}, which is missing"):
            identity.obtain_key(None, folder, name)
        refused = run("key", "--state-dir", folder, *flags)
        assert (refused.exit_code, key.animal in refused.stderr, (folder / name).exists()) == (2, True, False)


def test_the_service_reads_copies_of_the_secret_files_that_its_configuration_names(tmp_path, monkeypatch):
    (runtime := tmp_path / "run").mkdir()
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(runtime))
    (path := tmp_path / "c.yaml").write_text(f"key_file: a\nserver: {{tls_certificate: absent, tls_key: {tmp_path}/b}}")
    (tmp_path / "a").write_text(BOB.reveal())
    (tmp_path / "b").write_text("private")
    copy_secrets(path)
    for name in "ab":
        (tmp_path / name).unlink()
    config = load_config(path)
    assert identity.obtain_key(config.key_file, tmp_path).code == BOB.code
    assert readable_copy(config.server.tls_key).read_text() == "private"
    assert [stat.S_IMODE(each.stat().st_mode) for each in runtime.iterdir()] == [0o600] * 2


def test_a_user_with_no_home_needs_none_for_a_state_folder_that_is_overridden(tmp_path, monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    (path := tmp_path / "c.yaml").write_text("state_dir: ~/state")
    configured = load_config(path).state_dir
    assert state_folder(tmp_path, configured) == tmp_path
    with pytest.raises(InputError, match="no home folder"):
        state_folder(None, configured)
