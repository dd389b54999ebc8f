"""Scoring a replayed screen against its plate map."""
