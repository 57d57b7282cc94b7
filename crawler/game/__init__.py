"""The rules of the game, as pure functions and data."""
