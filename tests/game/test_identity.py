import pytest

from crawler.game.keys import WriteKey, bankruptcy_level, mine
from crawler.game.names import Horizon, is_plain_name, is_valid_name, stream_names
from tests.support import vectors

ACCEPTED_BY_ACCIDENT = {"a.son", "a.,", "a.json\n"}


def test_keys_have_the_reference_codes_names_and_credit():
    for known in vectors("keys")["keys"]:
        key = WriteKey(known["key"])
        assert (key.code, key.animal, key.difficulty) == (known["code"], known["animal"], known["difficulty"])
        assert bankruptcy_level(key.difficulty) == known["bankruptcy"]
        assert known["key"] not in f"{key} {key!r}"
    assert [WriteKey(known["key"]).difficulty for known in vectors("keys")["invalid"]] == [0, 0, 0]


def test_a_mined_key_is_valid_for_the_official_client():
    from microprediction import MicroConventions

    assert MicroConventions.key_difficulty(mine(6, 5_000_000).reveal()) >= 6


def test_names_are_valid_as_in_the_reference_but_for_its_accidents():
    for case in vectors("zcurve")["name_validity"]:
        intended = case["name"] not in ACCEPTED_BY_ACCIDENT
        assert is_valid_name(case["name"]) == (case["valid"] and intended), case
        assert is_plain_name(case["name"]) == (case["plain"] and intended), case


def test_horizons_read_back():
    assert Horizon.parse(str(Horizon("a:b.json", 70))) == ("a:b.json", 70)
    with pytest.raises(ValueError, match="not a horizon"):
        Horizon.parse("die.json")


def test_any_labels_become_distinct_valid_names():
    names = stream_names(["a b", "a_b", "../x", "", "é" * 500, "die.json"])
    assert len(set(names)) == 6
    assert all(map(is_valid_name, names))
    assert names[-1] == "die.json"
