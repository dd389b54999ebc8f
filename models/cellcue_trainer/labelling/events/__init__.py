"""The labelling page's mode for events: marking them in a movie, and answering yes or no."""
