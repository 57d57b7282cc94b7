"""Patches that the official `microprediction` package needs before any of its code runs."""

import functools

OFFICIAL_SETTINGS = {"num_predictions": 225, "min_len": 12, "min_balance": -1, "delays": [70, 310, 910, 3555]}


@functools.cache
def patch_official_package() -> None:
    """Stop its constructors from asking the retired exchange for settings, and make its samplers run."""
    from microconventions import conventions
    from microprediction import samplers
    from scipy.stats import mode

    conventions.get_config = lambda: OFFICIAL_SETTINGS
    samplers.mode = functools.partial(mode, keepdims=True)  # the shape that SciPy returned before 1.11
