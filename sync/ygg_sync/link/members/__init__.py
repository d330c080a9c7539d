"""The other machines: who they are, and which spaces they hold."""
