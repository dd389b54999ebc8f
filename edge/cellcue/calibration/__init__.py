"""Measuring how the camera sits on the stage."""
