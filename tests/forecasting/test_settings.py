from crawler.forecasting.settings import Assignment, assignment_for


def strategies(stream, **entry):
    return [member.strategy for member in assignment_for(stream, [Assignment(use=["kde"], **entry)]).use]


def test_z_streams_keep_their_own_strategies_unless_they_are_named():
    assert strategies("die.json") == ["kde"]
    assert strategies("z1~die~70.json") == ["z1"]
    assert strategies("z2~a~b~70.json") == ["copula"]
    assert strategies("z2~a~b~70.json", match="*") == ["kde"]
