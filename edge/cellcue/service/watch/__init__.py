"""The live page of a daemon, drawn in a process of its own."""
