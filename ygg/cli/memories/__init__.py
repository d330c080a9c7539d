"""The verbs that save, find and change memories."""
