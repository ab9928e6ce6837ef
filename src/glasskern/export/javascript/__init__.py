"""A graph as plain data, and the JavaScript function that evaluates it."""
