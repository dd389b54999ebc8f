"""The serial link from cellcue to a trigger controller."""
