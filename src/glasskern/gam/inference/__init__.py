"""What is read from a solution: its terms, their intervals and p-values. Start at `readout`."""
