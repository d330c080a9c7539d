"""One small reader for each format: `read(path, report)` yields the common records."""
