"""Model files, plots, reports and exports. They read fitted records, never a solver."""
