"""Choosing and fitting models."""
