"""Events that a user has taught, found in the pixels of the last few frames."""
