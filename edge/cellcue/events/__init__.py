"""Detectors of named events, such as anaphase onset."""
