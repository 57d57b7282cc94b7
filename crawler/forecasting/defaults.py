"""The strategies for streams that the configuration does not mention, in the configuration's own form."""

ENSEMBLE = ["ar", "kde", "lag_reversal"]

DEFAULTS = [
    {"match": "z1~*", "use": ["z1"]},
    {"match": ["z2~*", "z3~*"], "use": ["copula"]},
    {"match": "*", "use": ENSEMBLE},
]
