"""What a replay writes: tables, masks, video and the report."""
