"""Makes the shipped weights from synthetic series. See docs/strategies.md."""
