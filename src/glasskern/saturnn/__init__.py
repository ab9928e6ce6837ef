"""SATURNN, its two kernels, and exact kernel logistic regression."""
