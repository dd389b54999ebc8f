"""Files: tables, settings and recordings."""
