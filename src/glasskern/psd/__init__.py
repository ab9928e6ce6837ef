"""PSD models f(x) = φ(x)ᵀAφ(x): feature choice, the solver, and their estimators."""
