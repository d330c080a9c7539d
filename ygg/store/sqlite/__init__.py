"""The database file: its connections, locks, log and tables."""
