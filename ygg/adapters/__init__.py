"""ygg as the storage of agent frameworks. Each module needs the extra of its name."""
