"""Looking back: status, backtests and scores."""
