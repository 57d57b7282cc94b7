"""Backtests, scores, status and reports."""
