"""Readable, certified models of tables."""
