"""What the crawler remembers about one horizon between turns, and can afford to forget."""

import math
from dataclasses import dataclass


@dataclass(slots=True)
class Standing:
    fingerprint: int | None = None
    """A hash of the submission that stands."""
    sent_at: float = -math.inf
    barred_until: float = -math.inf
    """When to ask again after a refusal."""
