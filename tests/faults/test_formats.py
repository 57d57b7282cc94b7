"""Every release must open the state of every earlier format, and go on from it."""

import json
import lzma

import pytest

from crawler.analysis.export import ledger_csv
from crawler.analysis.report import live_report
from crawler.analysis.status import read_status
from crawler.runtime.database import FILE_NAME, FORMAT_VERSION
from tests.exchange.support import RICH, serving
from tests.faults.kills import audit
from tests.fixtures.make_state import HERE, replay_arguments
from tests.support import crawler


@pytest.mark.parametrize("kind", ["embedded", "remote"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_state_of_each_format_is_read_and_played_on(tmp_path, version, kind):
    recorded = json.loads((HERE / f"format-{version}-{kind}.json").read_text())
    (tmp_path / FILE_NAME).write_bytes(lzma.decompress((HERE / f"format-{version}-{kind}.xz").read_bytes()))
    (tmp_path / "write_key").write_text(RICH.reveal())
    assert recorded["settlements"] > 0
    assert recorded.items() <= read_status(tmp_path).items()
    assert f",{recorded['settlements']}," in ledger_csv(tmp_path, "horizons")
    if kind == "embedded":
        assert f"{recorded['balance']:+,.1f}" in live_report(tmp_path)
        logged = crawler("run", "--state-dir", tmp_path, *replay_arguments(tmp_path), "--speed", 900).stderr
        ours, theirs = audit(tmp_path)
        assert ours == theirs > recorded["settlements"]
    else:
        with serving(seed=1) as host:
            (tmp_path / "c.yaml").write_text(f"exchange: {{url: '{host.url}', moved_from: '{recorded['url']}'}}")
            logged = crawler("run", "--state-dir", tmp_path, "--config", tmp_path / "c.yaml", "--duration", 2).stderr
        assert "exchange_reset" in logged
        assert read_status(tmp_path)["settlements"] == recorded["settlements"]
    assert '"error"' not in logged
