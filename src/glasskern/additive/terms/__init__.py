"""Each kind of term: its basis, its prior and the conditions of its shapes."""
