"""Laws: the distribution of one outcome in each row, given its mean and its standard deviation."""
