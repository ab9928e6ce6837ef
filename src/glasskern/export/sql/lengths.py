"""The longest query that each engine takes, by its manual."""

from typing import NamedTuple

_KIB, _MIB = 2**10, 2**20


class _Limit(NamedTuple):
    """With a `setting`, it is the default of that."""

    most: int
    unit: str
    setting: str | None = None


_LIMITS = {
    "athena": _Limit(256 * _KIB, "bytes"),
    "bigquery": _Limit(_MIB, "characters"),
    "clickhouse": _Limit(256 * _KIB, "bytes", "max_query_size"),
    "databricks": _Limit(16 * _MIB, "bytes"),
    "mysql": _Limit(64 * _MIB, "bytes", "max_allowed_packet"),
    "presto": _Limit(1_000_000, "characters", "query.max-length"),
    "redshift": _Limit(16 * _MIB, "bytes"),
    "trino": _Limit(1_000_000, "characters", "query.max-length"),
    "tsql": _Limit(128 * _MIB, "characters"),  # 65,536 packets of 4 KiB, in UTF-16.
}


def refuse_too_long(query: str, dialect: str) -> None:
    if limit := _LIMITS.get(dialect):
        length = len(query.encode() if limit.unit == "bytes" else query)
        if length > limit.most:
            raise _refusal(f"{length:,}", dialect, limit)


def refuse_too_many_digits(query: str, dialect: str) -> None:
    """Of a query that is yet to be translated, which is slow, and keeps every digit."""
    n_digits = sum(map(query.count, "0123456789"))
    if (limit := _LIMITS.get(dialect)) and n_digits > limit.most:
        raise _refusal(f"over {n_digits:,}", dialect, limit)


def _refusal(length: str, dialect: str, limit: _Limit) -> ValueError:
    default = f", by the default of its {limit.setting}" if limit.setting else ""
    return ValueError(
        f"This query has {length} {limit.unit}, and the limit of {dialect} is {limit.most:,}"
        f"{default}. Fit with fewer interactions or a smaller max_knots, discretize the model, or "
        "export it to ONNX."
    )
