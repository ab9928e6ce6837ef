"""The penalised likelihood at given variance components, and its minimum. Start at `newton`."""
