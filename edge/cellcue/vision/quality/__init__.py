"""Whether a frame can be trusted, judged from its pixels and the position's past."""
