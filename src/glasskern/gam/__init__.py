"""The additive model: its terms, their selection, the solver, and the results of a fit."""
