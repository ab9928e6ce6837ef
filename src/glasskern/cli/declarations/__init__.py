"""Each command's arguments, flags and help.

A command imports its work only when it is called, so that `--help` is quick.
"""
