"""Small helpers for sentences that users read."""

from collections.abc import Sequence


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """`count` with its noun.

    >>> counted(1, "trigger"), counted(2500, "nucleus", "nuclei")
    ('1 trigger', '2,500 nuclei')
    """
    return f"{count:,.0f} {noun_for(count, noun, plural)}"


def noun_for(count: float, noun: str, plural: str | None = None) -> str:
    return noun if round(count) == 1 else plural or f"{noun}s"


def some(items: Sequence[object], most: int = 6) -> str:
    """The first of a list that may be long.

    >>> some("ABCD", most=2)
    'A, B and 2 more'
    """
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def printable(text: str) -> str:
    """For a model card, which refuses control characters and bytes that are not text."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
