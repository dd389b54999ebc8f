from cellcue.features.group import Group

GROUPS: tuple[Group, ...] = ()
