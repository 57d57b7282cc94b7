import socket

import pytest

_connect = socket.socket.connect
_resolve = socket.getaddrinfo


def _is_loopback(host):
    return host in (None, "", "localhost", "::1", "0.0.0.0") or str(host).startswith("127.")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """The official client reaches for its old hosts unless stopped; a test that lets it fails instead."""

    def connect(self, address):
        assert self.family == socket.AF_UNIX or _is_loopback(address[0]), f"tried to reach {address}"
        return _connect(self, address)

    def resolve(host, *arguments, **options):
        assert _is_loopback(host), f"tried to look up {host}"
        return _resolve(host, *arguments, **options)

    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(socket, "getaddrinfo", resolve)


@pytest.fixture(autouse=True)
def private_state(monkeypatch, tmp_path):
    """No test touches the user's own state folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    for name in ("STATE_DIRECTORY", "CREDENTIALS_DIRECTORY", "NOTIFY_SOCKET", "JOURNAL_STREAM"):
        monkeypatch.delenv(name, raising=False)
