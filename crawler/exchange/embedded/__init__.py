"""The exchange that runs inside the crawler's own process."""
