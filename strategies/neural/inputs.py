"""The named blocks that the network reads, and those that its outputs weigh. Changing either needs new weights."""

import numpy as np

from strategies.neural.curves import CURVES, INNER_LEVELS
from strategies.neural.cycles import CYCLES
from strategies.neural.experts import BIAS, EXPERTS
from strategies.neural.summary import POSITIONS, SIZES, TRAITS

SHOWN_LEVELS = np.array([2, 5, 8, 13, 18, 21, 24])
ECHOES = 8
OFFSETS = 3

DISTANCES = [
    ("expert_forecasts", "f4", EXPERTS),
    ("expert_biases", "f4", EXPERTS),
    ("curve_quantiles", "f4", (CURVES, len(SHOWN_LEVELS))),
    ("positions", "f4", POSITIONS),
    ("anchor_errors", "f4", 4),
    ("cycle_echoes", "f4", (CYCLES, ECHOES)),
    ("offsets", "f4", OFFSETS),
]
"""From the anchor, in units of its error. They are squashed."""
RATIOS = [
    ("expert_recent_errors", "f4", EXPERTS),
    ("expert_long_errors", "f4", EXPERTS),
    ("anchor_scores", "f4", BIAS),
    ("move_sizes", "f4", SIZES),
    ("cycle_facts", "f4", (CYCLES, 8)),
    ("detail_sizes", "f4", 4),
    ("horizon", "f4", 6),
]
"""Their logarithms are taken, so 1 stands for nothing known."""
PLAIN = [("traits", "f4", TRAITS), ("has_cycle", "f4", CYCLES), ("flags", "f4", 7)]

INPUTS = np.dtype([*DISTANCES, *RATIOS, *PLAIN])
FIRST_RATIO = np.dtype(DISTANCES).itemsize // 4
FIRST_PLAIN = np.dtype([*DISTANCES, *RATIOS]).itemsize // 4

CANDIDATES = np.dtype(
    [
        ("forecasts", "f4", EXPERTS),
        ("curves", "f4", (CURVES, len(INNER_LEVELS))),
        ("offsets", "f4", OFFSETS),
        ("scores", "f4", (BIAS, EXPERTS)),
        ("active", "f4", EXPERTS + CURVES),
    ]
)
"""What the outputs weigh, from the anchor and in units of its error. Scores are logarithms over the anchor's own."""
