"""One module for each command: its `EXAMPLES`, and `run`, whose arguments are its flags.

`--help` imports them all, so each imports pandas and the library only once it runs.
"""
