"""The strategies for streams that the configuration does not mention, in the configuration's own form."""

ENSEMBLE = [{"strategy": "neural", "weight": 30}, "ar", "kde", "lag_reversal"]

Z_STREAMS = ("z[123]~*",)

DEFAULTS = [
    {"match": "z1~*", "use": ["z1"]},
    {"match": ["z2~*", "z3~*"], "use": ["copula"]},
    {"match": "*", "use": ENSEMBLE},
]
