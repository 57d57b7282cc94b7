"""The daemon, its client and our server on a virtual clock, under faults that a seed chooses."""
