"""The design matrix, as passes over discretised rows, much as in mgcv's `bam(discrete=TRUE)`.

`placing` puts the rows on the terms' axes once, as `chunks`, and gives each row one of the
`hashes`. The `matrix` is never formed. Its compiled `loops` read the terms' tables at those rows,
for one vector or for eight in SIMD `lanes`.
"""
