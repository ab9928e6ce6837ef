"""Plumbing under every layer: array types, compilation, threads, warnings and extras."""
