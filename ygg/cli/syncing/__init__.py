"""The verbs about other machines."""
