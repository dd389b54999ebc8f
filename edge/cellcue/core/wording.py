"""Small helpers for sentences that users read."""


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """`count` with its noun.

    >>> counted(1, "trigger"), counted(2500, "nucleus", "nuclei")
    ('1 trigger', '2,500 nuclei')
    """
    return f"{count:,.0f} {noun_for(count, noun, plural)}"


def noun_for(count: float, noun: str, plural: str | None = None) -> str:
    return noun if round(count) == 1 else plural or f"{noun}s"
