"""Only the address of a released command line: see `install/job.py`."""
