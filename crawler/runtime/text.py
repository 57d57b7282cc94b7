"""Text from strangers."""


def printable(text: str) -> str:
    """With an escape for each character that could steer a terminal or break a line."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
