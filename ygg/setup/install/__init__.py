"""Setting ygg up on a machine, and taking it off again: hosts, the login service, daily jobs."""
