"""A fit from Parquet files on a local Dask cluster whose workers cannot hold the table."""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import dask.dataframe as dd
import pandas as pd
from measuring import large_table, peak_gigabytes
from sklearn.metrics import log_loss

import glasskern as gk
from glasskern.rows.cluster.batches import ClusterBatches, HeldBatches
from glasskern.rows.cluster.clients import local_client

FILE_ROWS = 250_000
BILLION = 10**9


def piece(n, seed):
    X, y = large_table(n, seed=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def fit(frame, interactions):
    return gk.AdditiveClassifier(interactions=interactions).fit(frame.drop(columns="y"), frame["y"])


def bytes_sent(dask_worker):
    """To other workers and, for a pass's total, to the client."""
    return dask_worker.transfer_outgoing_bytes_total


@contextmanager
def metered(client):
    """Count passes, seconds and bytes, apart for those over the files and over the placed rows."""
    meters = {ClusterBatches: Counter(), HeldBatches: Counter()}

    def metering(total, meter):
        def measured(batches, function):
            sent, start = sum(client.run(bytes_sent).values()), time.perf_counter()
            result = total(batches, function)
            meter.update(passes=1, seconds=time.perf_counter() - start)
            meter.update(bytes=sum(client.run(bytes_sent).values()) - sent)
            return result

        return measured

    with (
        patch.object(
            ClusterBatches, "total", metering(ClusterBatches.total, meters[ClusterBatches])
        ),
        patch.object(HeldBatches, "total", metering(HeldBatches.total, meters[HeldBatches])),
    ):
        yield {"the files": meters[ClusterBatches], "the placed rows": meters[HeldBatches]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--pairs", action="store_true", help='interactions="auto"')
    options = parser.parse_args()
    n, interactions = options.rows, "auto" if options.pairs else 0

    # The workers start first: on Linux a child starts from its parent's peak memory.
    with local_client(options.workers, "1.5GB") as client, tempfile.TemporaryDirectory() as folder:
        for k, start in enumerate(range(0, n, FILE_ROWS)):
            piece(min(FILE_ROWS, n - start), k + 1).to_parquet(Path(folder, f"{k:05}.parquet"))
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        test = piece(100_000, 0)
        # A small fit first, so that the workers have loaded their compiled loops.
        fit(dd.from_pandas(test[:4000], npartitions=2 * options.workers), interactions)
        workers, start = client.nthreads().keys(), time.perf_counter()
        with metered(client) as meters:
            model = fit(dd.read_parquet(folder), interactions)
        seconds, peaks = time.perf_counter() - start, client.run(peak_gigabytes)

    loss = log_loss(test["y"], model.predict_proba(test))
    print(f"{n:,} rows × 20, {size / 1e9:.2f} GB of Parquet, {len(workers)} workers of 1.5 GB")
    print(f"Fit: {seconds:.1f} s; test log-loss {loss:.4f}; gap {model.certificate_.gap:.2g}")
    for over, meter in meters.items():
        each = {name: value / meter["passes"] for name, value in meter.items()}
        print(
            f"{meter['passes']} passes over {over}: each {each['seconds']:.2f} s, "
            f"with {each['bytes'] / 1e6:.2f} MB sent by workers"
        )
    print(
        f"Peak worker memory: {max(peaks.values()):.2f} GB; restarts: {len(workers - peaks.keys())}"
    )
    scale, sent = BILLION / n, sum(meter["bytes"] for meter in meters.values())
    print(
        "Estimate for a billion rows, at the same passes and cost per row: "
        f"{scale * seconds * len(workers) / 3600:.1f} worker-hours, "
        f"{scale * size / 1e9:.0f} GB of Parquet, {scale * sent / 1e9:.0f} GB sent in all"
    )


if __name__ == "__main__":
    main()
