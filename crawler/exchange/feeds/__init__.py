"""Where the embedded exchange's streams come from."""

PUBLISHER = "publisher"
"""The code that owns every stream which the exchange feeds itself."""
