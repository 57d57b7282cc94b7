"""Names of z-streams, which an exchange derives from the percentiles of one, two or three other streams."""


def z_pattern(dimensions: str = "123") -> str:
    """The shell-style pattern for z-streams whose dimension is one of these digits."""
    return f"z[{dimensions}]~*"


def z_dimension(name: str) -> int:
    """The number of streams that a z-stream is derived from, or 0 for any other stream."""
    return int(name[1]) if name.startswith(("z1~", "z2~", "z3~")) else 0
