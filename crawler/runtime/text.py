"""Escaping of untrusted text."""


def printable(text: str) -> str:
    """The text with an escape for each character that could control a terminal or break a line."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
