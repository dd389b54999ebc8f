"""Scoring a replay against ground truth."""
