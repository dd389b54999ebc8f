"""Demonstrations that need no microscope, no data and no network."""
