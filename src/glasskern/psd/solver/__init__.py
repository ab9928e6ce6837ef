"""The convex problem behind every PSD model, its solver and its gaps."""
