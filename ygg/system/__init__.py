"""This machine: the home, settings, locks, files, the terminal."""
