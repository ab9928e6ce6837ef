"""P-values of terms: score tests, and a test for large categories. Start at `p_values`."""
