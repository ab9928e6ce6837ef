"""From a solution to terms that read true, their bands, and left-out predictions."""
