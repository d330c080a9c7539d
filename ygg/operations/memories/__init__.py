"""Saving, finding and changing memories."""
