"""Labelled cells, their features and their folds."""
