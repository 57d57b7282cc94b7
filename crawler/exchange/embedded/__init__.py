"""The exchange that the crawler brings with it."""
