"""The verbs that bring memories in, write them out and get them back."""
