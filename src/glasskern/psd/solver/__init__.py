"""The convex problem behind every PSD model, and its solver."""
