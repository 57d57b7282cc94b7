import asyncio
import contextlib
import json
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from functools import partial

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.exchange.wire import FORM, Request
from crawler.runtime.virtual import VirtualDriver
from tests.exchange.support import ALICE, BOB, FLAT, OWNER, Host, joined, logged, process, serving
from tests.support import START, crawler

KEY = OWNER.reveal()


@pytest.mark.parametrize("way", ["params", "data", "json", "files"])
def test_parameters_may_come_in_the_query_or_any_kind_of_body(way):
    def sent(**parameters):
        return {way: {name: (None, value) if way == "files" else value for name, value in parameters.items()}}

    with serving() as host:
        for value in ("1", "2", "3e+2"):
            assert requests.put(f"{host.url}/live/a.json/", **sent(write_key=KEY, value=value, budget="3")).ok
        assert [row[1] for row in requests.get(f"{host.url}/lagged/a.json", **sent(count="1")).json()] == [300, 2]
        assert requests.get(f"{host.url}/budgets/").json() == {"a.json": 3}
        assert requests.put(f"{host.url}/submit/a.json", **sent(write_key=KEY, delay="70", values=joined(FLAT))).json()


@pytest.mark.parametrize(
    ("path", "parameters", "status", "hint"),
    [
        ("/live/a.json", {"value": "nan"}, 400, "finite"),
        ("/live/new.json", {"value": "1e200"}, 403, "no larger"),
        ("/live/a.json", {}, 400, "`value` is required"),
        ("/live/a.json", {"value": 1, "budget": 1e9}, 400, "at most 100"),
        ("/live/z1~a~70.json", {"value": 1}, 403, "name"),
        (f"/live/{'n' * 201}.json", {"value": 1}, 403, "up to 200"),
        (f"/live/{KEY}", {"value": 1}, 403, "name"),
        ("/copula", {"names": "b.json,c.json", "values": "1,2"}, 403, "limit of 2 streams"),
        ("/copula", {"names": "a.json,a.json", "values": "1,2"}, 400, "different names"),
        ("/submit/a.json", {"delay": 71, "values": joined(FLAT)}, 403, "delay"),
        ("/submit/a.json", {"delay": 70, "values": "1,2"}, 403, "exactly 225"),
        ("/submit/b.json", {"delay": 70, "values": joined(FLAT)}, 403, "no such stream"),
        ("/submit/a.json", {"delay": 70, "values": "1" * 300_000}, 413, "at most"),
        ("/budgets", {}, 405, "GET"),
        ("/nothing", {}, 404, "/budgets"),
    ],
    ids=range(15),
)
def test_a_bad_request_is_refused_with_its_cause_and_changes_nothing(path, parameters, status, hint):
    host = Host(most_streams=2)
    host.ask("PUT", "/live/a.json", write_key=KEY, value=5)
    answered, reply = host.ask("PUT", path, write_key=KEY, **parameters)
    assert (answered, hint in reply["message"], KEY in reply["message"]) == (status, True, False)
    assert {name: list(stream.values) for name, stream in host.engine.streams.items()} == {"a.json": [5]}


WORDS = st.sampled_from([KEY, "a.json", "70", "-1", "1e999", "²", "", "delayed::9::a.json", "%ff", joined(FLAT)])
PARAMETERS = [
    "write_key",
    "value",
    "values",
    "delay",
    "count",
    "names",
    "k",
    "url",
    "since",
    "levels",
    "amount",
    "source_write_key",
]
NAMES = st.sampled_from(PARAMETERS)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.data(), st.dictionaries(NAMES, WORDS | st.text(max_size=4)), st.binary(max_size=20) | st.just(b""))
def test_no_request_crashes_a_route(data, parameters, body):
    host = Host()
    host.engine.publish(host.engine.open_stream("a.json", OWNER.code), 1.0)
    route = data.draw(st.sampled_from(sorted(host.api._routes)))
    method = data.draw(st.sampled_from(sorted(host.api._routes[route])))
    kind = data.draw(st.sampled_from([FORM, "application/json", "multipart/form-data; boundary=x"]))
    query = "&".join(f"{name}={value}" for name, value in parameters.items())
    request = Request(method, f"/{route}/{data.draw(WORDS)}?{query}", body, kind)
    assert VirtualDriver(START).run(host.api.answer(request)).status < 500


def test_only_listed_keys_are_admitted():
    host = Host(server={"admit": [{"code": OWNER.code, "roles": "publisher"}]})
    assert host.ask("PUT", "/live/a.json", write_key=KEY, value=1)[0] == 200
    assert host.ask("PUT", "/live/b.json", write_key="no key", value=1) == (200, False)
    for method, path in [("PUT", "/live/b.json"), ("PUT", "/submit/a.json"), ("GET", f"/balance/{BOB.reveal()}")]:
        status, reply = host.ask(method, path, write_key=BOB.reveal(), value=1, delay=70, values=joined(FLAT))
        assert (status, "not admitted" in reply["message"]) == (403, True)
    assert list(host.engine.players) == [OWNER.code]


@pytest.mark.parametrize(
    ("server", "hint"),
    [("{host: 0.0.0.0}", "`admit`"), (f"{{admit: [{KEY}]}}", "must stay secret")],
    ids=["open", "key"],
)
def test_an_unguarded_server_is_not_configured(tmp_path, server, hint):
    (tmp_path / "c.yaml").write_text(f"server: {server}")
    message = crawler("check", tmp_path / "c.yaml", check=False).stderr
    assert (hint in message, KEY in message) == (True, False)


def test_sighup_changes_who_is_admitted(tmp_path):
    def admit(key):
        (tmp_path / "c.yaml").write_text(f"exchange: {{demo: [], rivals: []}}\nserver: {{admit: ['{key.code}']}}")

    admit(ALICE)
    with process("exchange", "--config", tmp_path / "c.yaml", "--state-dir", tmp_path, "--port", 0) as server:
        url = logged(server, "listening")["url"]
        logged(server, "started")
        admit(BOB)
        assert requests.get(f"{url}/balance/{ALICE.reveal()}").ok
        server.send_signal(signal.SIGHUP)
        assert logged(server, "reloaded")["needs_restart"] == []
        assert [requests.get(f"{url}/balance/{key.reveal()}").status_code for key in (ALICE, BOB)] == [403, 200]


def test_a_proxy_in_front_needs_a_list_of_keys_too():
    signed = {"Authorization": f"Bearer {KEY}"}
    for admit, status in ((None, 403), ([OWNER.code], 200)):
        with serving(server={"admit": admit}) as host:
            for headers in ({"Host": "exchange.example"}, {"x-forwarded-for": "192.0.2.1"}):
                assert requests.get(f"{host.url}/budgets", headers=headers | signed).status_code == status


def test_rates_and_queues_are_limited():
    host = Host(server={"requests_per_second": 10})

    async def flood():
        replies = [await host.api.answer(Request("GET", "/budgets"), "one") for _ in range(30)]
        other = await host.api.answer(Request("GET", "/budgets"), "another")
        await asyncio.sleep(1)
        return replies, other, await host.api.answer(Request("GET", "/budgets"), "one")

    replies, other, later = VirtualDriver(START).run(flood())
    assert 10 <= sum(reply.status == 200 for reply in replies) <= 11
    assert (replies[-1].status, replies[-1].headers, other.status, later.status) == (
        429,
        {"Retry-After": "1"},
        200,
        200,
    )

    host = Host(server={"submissions_per_key": 2})
    submission = {"write_key": ALICE.reveal(), "delay": 70, "values": joined(FLAT)}
    for expected in ([200, 200, 429], [200, 429, 429]):
        host.clock.time += 80
        host.ask("PUT", "/live/a.json", write_key=KEY, value=1)
        assert [host.ask("PUT", "/submit/a.json", **submission)[0] for _ in range(3)] == expected


def test_writes_share_a_commit_and_none_is_acknowledged_without_one(monkeypatch):
    host, saves, broken = Host(), [], []
    save = host.database.save

    def counted(up_to):
        saves.append(1)
        if broken:
            raise sqlite3.OperationalError("database or disk is full")
        save(up_to)

    async def publish(count):
        requests = [Request("PUT", f"/live/s{n}.json?write_key={KEY}&value=1") for n in range(count)]
        return {reply.status for reply in await asyncio.gather(*map(host.api.answer, requests))}

    monkeypatch.setattr(host.database, "save", counted)
    assert (asyncio.run(publish(50)), len(saves)) == ({200}, 1)
    broken.append(True)
    assert [asyncio.run(publish(1)) for _ in range(3)] == [{503}] * 3
    broken.clear()
    assert asyncio.run(publish(1)) == {200}
    assert len(host.engine.streams["s0.json"].values) == 3


def test_what_was_acknowledged_survives_kill_9(tmp_path):
    (tmp_path / "c.yaml").write_text("exchange: {demo: [], rivals: [], delays: [1, 3555], z_streams: false}")
    command = ("exchange", "--config", tmp_path / "c.yaml", "--state-dir", tmp_path, "--port", 0)
    acknowledged = []
    with process(*command) as server, requests.Session() as web:
        url = logged(server, "listening")["url"]
        web.put(f"{url}/live/a.json", {"write_key": KEY, "value": 0.5})
        for key, delay, shift in ((ALICE, 1, 0), (BOB, 1, 9), (ALICE, 3555, 0)):
            web.put(f"{url}/submit/a.json", {"write_key": key.reveal(), "delay": delay, "values": joined(FLAT + shift)})
        threading.Timer(1.5, server.send_signal, [signal.SIGKILL]).start()
        with pytest.raises(requests.RequestException):  # noqa: PT012
            while web.put(
                f"{url}/live/a.json", {"write_key": KEY, "value": (value := 0.5 + len(acknowledged) / 1e6)}
            ).ok:
                acknowledged.append(value)
                balance = web.get(f"{url}/balance/{ALICE.reveal()}").json()
    with process(*command) as server:
        url = logged(server, "listening")["url"]
        assert acknowledged[-1] in [row[1] for row in requests.get(f"{url}/lagged/a.json?count=1").json()]
        assert 0 < balance <= requests.get(f"{url}/balance/{ALICE.reveal()}").json() <= balance + 1
        assert len(requests.get(f"{url}/predictions/a.json", {"write_key": KEY, "delay": 3555}).json()) == 225
        assert requests.get(f"{url}/active/{ALICE.reveal()}").json() == ["1::a.json"]
        busy = crawler("exchange", "--state-dir", tmp_path / "other", "--port", url.split(":")[-1], check=False)
        assert (busy.returncode, "in use" in busy.stderr) == (1, True)
        server.terminate()
        assert server.wait() == 0
    board = json.loads(crawler("status", "--state-dir", tmp_path, "--json").stdout)["leaderboard"]
    assert [row["name"] for row in board] == [ALICE.animal, BOB.animal]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_it_serves_https_and_the_client_checks_the_certificate(tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject], check=True, capture_output=True
    )
    (tmp_path / "write_key").write_text(KEY)
    with serving(server={"tls_certificate": pem}) as host:
        (tmp_path / "c.yaml").write_text(f"exchange: {{url: '{host.url}'}}\nstate_dir: .")
        command = ("withdraw", "--all", "--config", tmp_path / "c.yaml")
        assert "certificate is not trusted" in crawler(*command, check=False).stderr
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        assert "Horizons left: 0" in crawler(*command).stdout


def test_more_idle_connections_than_the_file_limit_lock_nobody_out(tmp_path):
    (tmp_path / "c.yaml").write_text("exchange: {demo: [], rivals: []}")
    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (64, 256))
    with process("exchange", "--config", tmp_path / "c.yaml", "--port", 0, preexec_fn=few_files) as server:
        url = logged(server, "listening")["url"]
        assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE) == (256, 256)
        with contextlib.ExitStack() as stack:
            for _ in range(300):
                stack.enter_context(socket.create_connection(("127.0.0.1", url.split(":")[-1])))
            time.sleep(0.5)
            assert requests.get(f"{url}/budgets", timeout=30).json() == {}
