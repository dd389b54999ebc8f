"""The error that users see, and the helpers that word it."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class CellcueError(ValueError):
    """Bad input. The message names the thing, the cause and the way out."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to `word`, or else lists them all."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra of the distribution brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise CellcueError(
            f"{error.name} is not installed: run pip install '.[{extra}]' in the cellcue folder."
        ) from error
