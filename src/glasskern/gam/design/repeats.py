"""Each placed row's hash, and how often the table repeats it.

Equal rows have equal hashes, so they draw the same random signs. Their number is needed to give
those draws the right size.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.gam.design import hashes
from glasskern.gam.design.chunks import Chunk, PlacedRows
from glasskern.gam.terms.base import Covariate
from glasskern.gam.terms.random_effect import fineness
from glasskern.gam.units import Units
from glasskern.runtime.splitmix import mixed
from glasskern.runtime.values import Floats, Ints

# Equal rows are counted in a table of buckets: enough that unequal rows seldom share one, up to a
# size that every batch can afford to return.
_BUCKETS_PER_ROW = 32
_MOST_BUCKETS = 2**20
# A quantile of the buckets' counts, which is 0 until about a sixth of them are taken.
_USUAL_BUCKET = 0.85
# Of a standardised target: rows that are this close count as equal.
_SAME_TARGET = 1e-4


def with_hashes_and_repeats(
    rows: PlacedRows,
    covariates: Sequence[Covariate],
    units: Units,
    orientation: float,
    by_cluster: bool,
) -> PlacedRows:
    """If `by_cluster`, a cluster's rows share their signs, as in the wild cluster bootstrap.

    Of several groupings those are the finest one's. Under a coarser one's signs, the finer effects
    could not be told from noise.
    """
    starts = np.cumsum([0, *(each.axis.size for each in covariates)])
    node_hashes = np.concatenate([hashes.numbered_hashes(c.seed, c.axis.size) for c in covariates])
    rows = rows.map(partial(_with_hashes, starts, node_hashes, units.mean, orientation))
    size = int(min(_BUCKETS_PER_ROW * round(units.n_rows) + 1, _MOST_BUCKETS))
    counts = rows.total(partial(_bucket_counts, size))
    # Rows that differ share buckets too. So many are to be expected, and are not counted.
    crowding = float(np.quantile(counts, _USUAL_BUCKET, method="lower"))
    clustered = [(j, c) for j, c in enumerate(covariates) if by_cluster and c.effect.has_clusters]
    group = max(
        clustered, key=lambda each: (each[1].effect.is_absorbed, fineness(each[1])), default=None
    )
    finish = partial(_with_repeats, counts, crowding, group)
    return rows.map(finish).held()


def _with_hashes(
    starts: Ints, node_hashes: Ints, mean: float, orientation: float, chunks: list[Chunk]
) -> list[Chunk]:
    hashed = []
    for chunk in chunks:
        own = hashes.hashes_of_numbers(orientation * (chunk.y - mean), _SAME_TARGET)
        hashes.add_node_hashes(chunk.positions, starts, node_hashes, own)
        hashed.append(replace(chunk, hashes=mixed(own)))
    return hashed


def _buckets(chunk: Chunk, size: int) -> Ints:
    return ((chunk.hashes >> np.uint64(8)) % np.uint64(size)).astype(np.intp)


def _bucket_counts(size: int, chunks: list[Chunk]) -> Floats:
    """Σ copies·w², which is the number of rows if all weigh 1."""
    buckets = np.concatenate([_buckets(chunk, size) for chunk in chunks])
    sizes = np.concatenate([chunk.copies * chunk.weights**2 for chunk in chunks])
    return np.bincount(buckets, sizes, size).astype(np.float32)


def _with_repeats(
    counts: Floats, crowding: float, group: tuple[int, Covariate] | None, chunks: list[Chunk]
) -> list[Chunk]:
    finished = []
    for chunk in chunks:
        found = counts[_buckets(chunk, len(counts))]
        sizes, own = chunk.copies * chunk.weights**2, chunk.hashes
        together = np.maximum(found - crowding, np.minimum(found, chunk.copies * sizes))
        repeats = np.maximum(together / sizes, np.minimum(chunk.copies, 1))
        repeats = repeats.astype(counts.dtype)  # Single precision halves their room.
        if group:
            j, covariate = group
            numbers, is_grouped = covariate.effect.clusters(covariate, chunk.positions[j])
            shared = hashes.hashes_of_groups(covariate.seed, numbers)
            own = np.where(is_grouped, hashes.with_signs_of(own, shared), own)
            repeats[is_grouped] = chunk.copies[is_grouped]
        finished.append(replace(chunk, hashes=own, repeats=repeats))
    return finished
