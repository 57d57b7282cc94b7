"""The CPU time of each part of the product, on a small input and on a large one."""
