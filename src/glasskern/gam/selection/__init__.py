"""The choice of the tensor product interactions. Start at `interactions`."""
