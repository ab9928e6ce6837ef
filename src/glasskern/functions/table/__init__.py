"""The density of a whole table: levels, piles and gaps beside Gaussians in normal scores."""
