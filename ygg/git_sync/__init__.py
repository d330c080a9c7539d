"""The git repositories and bundles that this machine syncs with."""
