"""Checks that really try each part, and say how to mend what fails."""
