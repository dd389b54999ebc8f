"""Teaching a detector a new event from a few marks, when most events are unmarked."""
