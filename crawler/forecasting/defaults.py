"""The strategies for streams that the configuration does not mention, in the configuration's own form."""

from strategies.z_streams import z_pattern

ENSEMBLE = [{"strategy": "neural", "weight": 30}, "ar", "kde", "lag_reversal"]

DEFAULTS = [
    {"match": z_pattern("1"), "use": ["z1"]},
    {"match": z_pattern("23"), "use": ["copula"]},
    {"match": "*", "use": ENSEMBLE},
]
