"""Which space each project is in, and who may see it."""
