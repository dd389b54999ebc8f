"""The records that every part shares, and how they travel between machines."""
