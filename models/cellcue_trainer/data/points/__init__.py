"""Labels that are points on the frames of a recording."""
