"""Model files, plots and reports. They read fitted records, never a solver."""
