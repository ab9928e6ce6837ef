"""Cells that are written as text, to numbers, dates and missing values."""
