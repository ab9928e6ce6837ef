"""Each kind of term, with its basis, prior and shapes; and the design that reads them at rows."""
