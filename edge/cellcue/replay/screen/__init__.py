"""Replaying many recordings: planning, running in parallel, and resuming."""
