"""The verbs that set ygg up and run it."""
