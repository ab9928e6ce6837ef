"""Fitted functions as immutable values. They evaluate; they never fit."""
