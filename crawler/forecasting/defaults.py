"""The strategies for streams that the configuration does not mention, in the configuration's own form."""

ENSEMBLE = ["ar", "kde", "lag_reversal"]

DEFAULTS = [{"match": "*", "use": ENSEMBLE}]
