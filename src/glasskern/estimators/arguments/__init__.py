"""Reading a user's arguments: from names and values in their terms to what a solver takes."""
