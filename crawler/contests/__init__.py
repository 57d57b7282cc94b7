"""Adapters that enter the forecaster in public contests."""
