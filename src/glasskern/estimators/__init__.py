"""The public classes. Each checks its arguments, calls a solver and keeps one record."""
