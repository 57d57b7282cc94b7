"""Wires the parts into a process that runs in real time."""
