"""Reports on a bundle, a replay or a screen."""
