import json

import jsonschema
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from crawler.cli import main
from crawler.cli.init import NEXT_STEPS
from crawler.config import load_config
from crawler.config.schema import json_schema, reference
from tests.support import ROOT


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(schema := json_schema())
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name)
def test_the_schema_accepts_each_example(validator, path):
    validator.validate(YAML(typ="safe").load(path))


@pytest.mark.parametrize(
    "text",
    [
        "strems: {}",
        "exchange: {rules: clasic}",
        "strategies: [{use: [{strategy: kde, options: {halflife: 3}}]}]",
        "strategies: [{post: [{step: neutralize, options: {proportion: lots}}]}]",
    ],
)
def test_the_schema_flags_mistakes_even_in_options(validator, text):
    assert not validator.is_valid(YAML(typ="safe").load(text))


def test_the_reference_page_is_current():
    page = (ROOT / "docs/configuration.md").read_text()
    assert page.endswith(reference()), "end the page with the output of `crawler schema --markdown`"


@pytest.mark.parametrize("kind", NEXT_STEPS)
def test_init_writes_a_valid_file_and_never_overwrites_one(tmp_path, kind):
    path = tmp_path / "new folder/mine.yaml"
    assert CliRunner().invoke(main, ["init", kind, "--out", str(path)]).exit_code == 0
    load_config(path)
    schema_file = path.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    assert "streams" in json.loads((path.parent / schema_file).read_text())["properties"]
    path.write_text("mine")
    assert CliRunner().invoke(main, ["init", kind, "--out", str(path)]).exit_code == 2
    assert path.read_text() == "mine"
