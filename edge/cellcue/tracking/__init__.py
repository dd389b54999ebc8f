"""Following each nucleus from frame to frame."""
