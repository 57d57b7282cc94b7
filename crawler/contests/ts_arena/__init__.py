"""TS-Arena: rounds of live series, each entered with a median and quantiles for every step."""
