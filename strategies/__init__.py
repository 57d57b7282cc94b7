"""The plugin contract, the distribution type and the built-in strategies. Numerics only."""

from strategies.contract import Series, Strategy, StrategyOptions
from strategies.distribution import LEVELS, Distribution, Quantiles
from strategies.point import PointStrategy
from strategies.post import CrossSection, PostProcessor

__all__ = [
    "LEVELS",
    "CrossSection",
    "Distribution",
    "PointStrategy",
    "PostProcessor",
    "Quantiles",
    "Series",
    "Strategy",
    "StrategyOptions",
]
