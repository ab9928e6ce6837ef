"""The ways in which a person reads a record.

Start with `effects`, which finds a term and lists it by its `margins`. `contrasts`, `reasons`,
`rating` and `lifetimes` build on that. `shares` turns terms into one value for each column.
"""
