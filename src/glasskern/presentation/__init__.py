"""Plots and the report. They read a fitted record, and never a solver."""
