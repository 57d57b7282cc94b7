"""Text for people: escaping of untrusted text, durations and numbers."""

import time


def printable(text: str) -> str:
    """The text with an escape for each character that could control a terminal or break a line."""
    return text if text.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def escape_formula(text: str) -> str:
    """The text, escaped so that no spreadsheet takes it for a formula, even one that splits at semicolons."""
    text = printable(text).replace(";", ",")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def duration(seconds: float) -> str:
    """A rough length of time, in the largest unit of which there are at least two."""
    units = (("years", 365 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("seconds", 1))
    return "1 second" if round(seconds) == 1 else f"{seconds / size:,.0f} {unit}"


def ago(moment: float) -> str:
    return f"{duration(max(time.time() - moment, 0))} ago"


def distinct_numbers(*numbers: float) -> list[str]:
    """The numbers with four digits, or as many more as it takes for those that differ to look different."""
    for digits in range(4, 18):
        texts = [f"{float(f'{number:.{digits}g}'):,.{max(digits, 12)}g}" for number in numbers]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts


def band_text(quantiles: dict[str, float] | None) -> str | None:
    """The median and the outermost of these quantiles, which are keyed by level."""
    if not quantiles:
        return None
    return "{} ({} to {})".format(*distinct_numbers(quantiles["0.5"], min(quantiles.values()), max(quantiles.values())))
