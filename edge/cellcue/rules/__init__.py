"""What users ask to be triggered on, and the limits on it."""
