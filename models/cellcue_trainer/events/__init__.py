"""Training event detectors: the shipped one learns from synthetic scenes alone."""
