"""Mistakes in the `watch` section."""

import pytest

from crawler.config import load_config
from crawler.errors import InputError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("horizons: [soon]", r"horizons\[0\].*5m"),
        ("horizons: [2y]", "a year at most"),
        ("levels: [95]", "less than 1"),
        ("alerts: [{min_deviation: lots}]", "such as 20%"),
        ("alerts: [{sensitivty: 2}]", "sensitivity"),
        ("alerts: [{direction: UP}]", "did you mean 'up'"),
        ("alerts: [{above: 10, below: 20}]", "greater than `below`"),
        ("alerts: [{silence: often}]", r"alerts\[0\].silence"),
        ("notify: [{}]", "exactly one of alertmanager, webhook"),
        ("notify: [{webhook: hooks.example/hush}]", "begins with http"),
        ("notify: [http://127.0.0.1/hush]", "key: value"),
        ("notify: [{webhook: 'http://127.0.0.1/{token}'}]", "needs a `token`"),
        ("notify: [{webhook: 'http://127.0.0.1', headers: 'X-Key: hush'}]", "Name: text"),
    ],
)
def test_the_message_names_the_cause_and_no_secret(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(f"watch:\n  {text}\n")
    with pytest.raises(InputError, match=cause) as raised:
        load_config(tmp_path / "c.yaml")
    assert "hush" not in str(raised.value)
