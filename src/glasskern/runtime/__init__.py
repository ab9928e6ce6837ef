"""Plumbing under every layer: array types, compilation and threads."""
