"""What a classifier's classes mean for the cell cycle."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

Role = Literal["before_anaphase", "mitotic", "dying"]

MITOTIC_ENTRY, DEATH = "mitotic_entry", "death"

_USUAL_NAMES: dict[Role, str] = {
    "before_anaphase": "prophase earlyprophase lateprophase prometaphase metaphase misaligned "
    "metaphasealignment misalignedmetaphase pro prometa meta",
    "mitotic": "anaphase earlyanaphase lateanaphase telophase mitosis mitotic dividing "
    "ana earlyana lateana telo",
    "dying": "apoptosis apoptotic earlyapoptosis lateapoptosis earlyapoptotic lateapoptotic apo "
    "necrosis necrotic dead death celldeath dying",
}
_ROLE_OF = {name: role for role, names in _USUAL_NAMES.items() for name in names.split()}


def usual_roles(classes: Sequence[str]) -> dict[str, Role]:
    """The roles of those classes whose whole name is a usual one.

    Letter case, separators, a number in front and a final "cell" or "cells" make no difference.

    >>> usual_roles(["03_Metaphase", "non-apoptotic", "Dead cells"])
    {'03_Metaphase': 'before_anaphase', 'Dead cells': 'dying'}
    """
    plain = {name: re.sub(r"^\d+|[\s_.-]|cells?$", "", name.casefold()) for name in classes}
    return {name: _ROLE_OF[plain[name]] for name in classes if plain[name] in _ROLE_OF}


class ClassRoles:
    """Boolean masks over `classes`. What is `before_anaphase` is `mitotic` too.

    Without `roles`, the classes' names decide. `events` are those that the roles reveal.
    """

    def __init__(self, classes: Sequence[str], roles: Mapping[str, Role] | None = None) -> None:
        self.by_class = usual_roles(classes) if roles is None else dict(roles)
        named = np.array([self.by_class.get(name, "") for name in classes])
        self.before_anaphase = named == "before_anaphase"
        self.mitotic = self.before_anaphase | (named == "mitotic")
        self.dying = named == "dying"
        masks = {MITOTIC_ENTRY: self.mitotic, DEATH: self.dying}
        self.events = tuple(event for event, mask in masks.items() if mask.any())
