import pytest

from crawler.config import Config, load_config
from crawler.errors import InputError
from tests.support import ROOT

KEY = "ae4b439d2103c83b1ce9d9de62bd8289"


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_text(text, encoding)
        return load_config(tmp_path / "c.yaml")

    return loaded


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name)
def test_each_example_loads_and_is_commented(path):
    assert isinstance(load_config(path), Config)
    assert path.read_text().startswith("#")


def test_the_main_example_shows_the_defaults():
    assert load_config(ROOT / "config/crawler.yaml").model_dump() == Config().model_dump()


@pytest.mark.parametrize(
    ("text", "line", "hint"),
    [
        ("seed: 1\nstrems:\n  include: a\n", 2, "did you mean `streams`"),
        ("streams:\n  include: a\n  min_budjet: 1\n", 3, "did you mean `min_budget`"),
        ("seed: 1\nrules: classic\n", 2, "belongs under `exchange`"),
        ("exchange:\n  rules: clasic\n", 2, "did you mean 'classic'"),
        ("streams:\n  min_history: -3\n", 2, "greater than or equal to 1"),
        ("strategies:\n  - use:\n      - kde\n      - lag_reverse\n", 4, "did you mean 'lag_reversal'"),
        ("strategies:\n- use:\n  - strategy: kde\n    options:\n      halflife: 3\n", 5, "did you mean `half_life`"),
        ("strategies:\n- use:\n  - strategy: ar\n    options: {lags: 20-5}\n", 4, "rising range"),
        ("strategies:\n- use: [kde, kde]\n", 2, "label"),
        ("feeds:\n- machine: load\n", 2, "`name` is required"),
        ("seed: 1\nseed: 2\n", 2, "duplicate key"),
        ("streams:\n\tinclude: a\n", 2, "spaces"),
        ("streams:\n  include: *.json\n", 2, "quotes"),
        ("seed: 1\nstreams:\xa0\n  include: a\n", 3, "no-break"),
        ("- a\n", 1, "key: value"),
        ("a: &a [*a]\n", 1, "limit"),
        ("a: " + "[" * 100 + "]" * 100, 1, "limit"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)), 6, "limit"),
    ],
    ids=range(18),
)
def test_a_mistake_is_given_with_file_line_and_fix(load, text, line, hint):
    with pytest.raises(InputError) as raised:
        load(text)
    assert f"c.yaml:{line}: " in str(raised.value)
    assert hint in str(raised.value)


@pytest.mark.parametrize("text", [f"write_key: {KEY}", f"seed: {KEY}", f"key: {KEY}\nkey: {KEY}", f"a: b: {KEY}"])
def test_a_key_pasted_into_the_file_is_not_repeated(load, text):
    with pytest.raises(InputError) as raised:
        load(text)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(load, encoding):
    assert load("streams:\r\n  min_budget: 1e-3\r\nlogging:\r\n", encoding).streams.min_budget == 0.001


def test_a_relative_path_starts_beside_the_file(load, tmp_path):
    assert load("state_dir: state").state_dir == tmp_path / "state"


SECRET = "s3cr3t"
FEED = "feeds:\n- name: a\n  url: http://localhost\n  "
SLIPS = [
    FEED + 'headers: "Authorization: Bearer s3cr3t"',
    FEED + "headers: ['Authorization: Bearer s3cr3t']",
    FEED + "headers: {'Authorization: Bearer s3cr3t': 1}",
    FEED + "headers: {s3cr3t: 1}",
    FEED + "headers: {X-Pin: 73737373}",
    FEED + "headers: {X-Key: *s3cr3t}",
    FEED + "headers: {X-Key: !s3cr3t x}",
    FEED + "headers: {X-Key: !s3cr3t!x y}",
    FEED + "headers: {X-Key: !!int s3cr3t}",
    FEED + "headers: {X-Key: s3cr3t, X-Key: s3cr3t}",
    FEED + "headers: {A: &s3cr3t 1, B: &s3cr3t 2}",
    FEED + "every: 60\n    Bearer s3cr3t",
    FEED + "token:s3cr3t: 1",
    FEED + "token: s3cr3t",
    "feeds: [{name: a, url: 'http://me:s3cr3t/x@localhost'}]",
    "feeds: [{name: a, url: 'http://[s3cr3t]'}]",
    "feeds: [{name: a, command: curl -u me:s3cr3t}]",
    "feeds: [{name: a, command: [get, 73737373]}]",
    "feeds: [{name: a, machine: s3cr3t}]",
    "feeds: ['https://localhost/?token=s3cr3t']",
    "feeds: https://localhost/?token=s3cr3t",
    "exchange: {url: 'https://me:s3cr3t@localhost'}",
    "strategies: [{use: [{strategy: kde, options: 'password: s3cr3t'}]}]",
    "s3cr3t",
]


@pytest.mark.parametrize("text", SLIPS, ids=range(len(SLIPS)))
def test_no_slip_gets_a_secret_quoted(load, text, recwarn):
    with pytest.raises(InputError, match=r"c\.yaml") as raised:
        load(text)
    said = str(raised.value) + "".join(str(each.message) for each in recwarn)
    assert SECRET not in said
    assert "73737373" not in said
