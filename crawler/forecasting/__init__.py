"""One stream's pipeline: from raw points to a distribution for each horizon."""
