"""Watching streams: their bands, their alerts, and the delivery of those."""
