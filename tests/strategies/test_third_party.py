"""Other people's models: Chronos, and crawlers written for the official package."""

import json
import os
import socket

import numpy as np
import pytest

from tests.support import crawler, write_csv

OLD_CRAWLER = """
import numpy as np
from microprediction import MicroCrawler

class Mine(MicroCrawler):
    def __init__(self, window=30, **kwargs):
        super().__init__(stop_loss=5, min_lags=10, **kwargs)
        self.window = window

    def sample(self, lagged_values, lagged_times=None, name=None, delay=None, **ignored):
        print("sampling", name)
        assert lagged_times[0] > lagged_times[1]
        recent = lagged_values[: self.window]
        return sorted(BODY)

crawler = Mine(write_key="not a key")
crawler.set_repository(url="anywhere")
crawler.run()
"""


def old_crawler(folder, body):
    (folder / "old.py").write_text(OLD_CRAWLER.replace("BODY", body))
    member = {"strategy": "microcrawler", "options": {"crawler": "old.py", "arguments": {"window": 20}}}
    (folder / "c.yaml").write_text(json.dumps({"strategies": [{"use": [member]}]}))
    return folder / "c.yaml"


def horizons(folder, config, values, **options):
    flags = ("--config", config, "--delays", "70,310,910,3555", "--json")
    done = crawler("forecast", write_csv(folder / "s.csv", values), *flags, **options)
    return json.loads(done.stdout)["horizons"], done.stderr


def test_an_old_crawler_is_asked_about_the_official_delays(tmp_path):
    body = "recent[0] + len(recent) + 1000 * self.DELAYS.index(delay) + np.linspace(-1, 1, self.num_predictions)"
    values = np.random.default_rng(0).standard_normal(100)
    found, _ = horizons(tmp_path, old_crawler(tmp_path, body), values)
    medians = [each["quantiles"]["0.5"] for each in found]
    assert medians == pytest.approx(values[-1] + 20 + 1000 * np.arange(4), abs=0.1)


def test_an_old_crawler_passes_the_check(tmp_path):
    config = old_crawler(tmp_path, "np.random.choice(recent, self.num_predictions)")
    assert crawler("check", config).stdout.count("  ok ") == 5


def test_an_old_crawler_has_no_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        body = f"__import__('socket').create_connection({server.getsockname()!r})"
        _, warnings = horizons(tmp_path, old_crawler(tmp_path, body), np.arange(100))
        assert "has no network" in warnings
        with pytest.raises(BlockingIOError):
            server.accept()


OFFLINE = os.environ | {"HF_HUB_OFFLINE": "1"}


def chronos(folder, model):
    hub = pytest.importorskip("huggingface_hub", reason="needs the extra `chronos`")
    if not isinstance(hub.try_to_load_from_cache(model, "model.safetensors"), str):
        pytest.skip(f"{model} has not been downloaded; `make extras` does that")
    (folder / "c.yaml").write_text(
        json.dumps({"strategies": [{"use": [{"strategy": "chronos", "options": {"model": model}}]}]})
    )
    return folder / "c.yaml"


def test_chronos_2_continues_a_cycle(tmp_path):
    cycle = 1e9 + np.sin(np.arange(360) / 3)
    found, warnings = horizons(tmp_path, chronos(tmp_path, "amazon/chronos-2"), cycle[:300], env=OFFLINE)
    assert "Warning: " not in warnings
    assert [each["quantiles"]["0.5"] for each in found] == pytest.approx(cycle[[301, 305, 315, 359]], abs=0.2)


def test_chronos_bolt_passes_the_check(tmp_path):
    assert crawler("check", chronos(tmp_path, "amazon/chronos-bolt-tiny"), env=OFFLINE).stdout.count("  ok ") == 5
