"""Where a caller stands: its folder, checkout and project."""
