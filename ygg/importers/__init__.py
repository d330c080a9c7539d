"""Files in: backups, and what other tools and people wrote."""
