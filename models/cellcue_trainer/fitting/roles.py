"""The roles that a new classifier's classes get."""

from collections.abc import Mapping, Sequence

from cellcue.bundle.roles import usual_roles
from cellcue.errors import CellcueError, suggest
from cellcue_trainer.settings import NO_ROLE


def class_roles(classes: Sequence[str], asked: Mapping[str, str]) -> dict[str, str]:
    """The roles that were `asked` for, and the usual ones of the other classes."""
    roles: dict[str, str] = dict(usual_roles(classes))
    by_lower_case = {name.casefold(): name for name in classes}
    for name, role in asked.items():
        if name.casefold() not in by_lower_case:
            raise CellcueError(f"--role: there is no class {name!r}. {suggest(name, classes)}")
        roles[name if name in classes else by_lower_case[name.casefold()]] = role
    return {name: role for name, role in roles.items() if role != NO_ROLE}
