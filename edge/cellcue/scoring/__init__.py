"""Comparing triggers and detections with ground truth."""
