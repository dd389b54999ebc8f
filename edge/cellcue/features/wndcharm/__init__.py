from cellcue.features.group import Group

GROUPS: tuple[Group, ...] = ()
PAPER_GROUPS: tuple[str, ...] = ()
