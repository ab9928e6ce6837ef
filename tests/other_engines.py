"""MySQL or MariaDB, and Spark. They join the tests only if the environment names them."""

import os
from contextlib import closing, contextmanager
from functools import cache

import pandas as pd

COLLATED = {
    "mysql": [
        "VARCHAR(9) COLLATE utf8mb4_general_ci",
        "TEXT COLLATE utf8mb4_bin",
        "TEXT CHARSET latin1",
    ],
    "spark": ["STRING COLLATE UNICODE_CI_AI", "STRING COLLATE UTF8_BINARY_RTRIM"],
}
# The tests name types as PostgreSQL does.
_MYSQL_TYPES = {"REAL": "FLOAT", "TIMESTAMP": "DATETIME(6)", "TIMESTAMPTZ": "TIMESTAMP(6) NULL"}
_MYSQL_TYPES |= {"TIME": "TIME(6)", "INTERVAL": "TIME(6)", "TEXT": "TEXT CHARSET utf8mb4"}
_SPARK_TYPES = {"DOUBLE PRECISION": "DOUBLE", "TIMESTAMP": "TIMESTAMP_NTZ", "TEXT": "STRING"}
_SPARK_TYPES |= {"TIMESTAMPTZ": "TIMESTAMP", "INTERVAL": "INTERVAL HOUR TO SECOND"}


@contextmanager
def _mysql(table, types, values, zone):
    import pymysql

    def stored(cell, kind):
        """It has no NaN, and MariaDB reads no offset."""
        if pd.isna(cell):
            return None
        return pd.Timestamp(cell).tz_convert(None) if kind == "TIMESTAMPTZ" else cell

    given = dict(each.split("=") for each in os.environ["GLASSKERN_TEST_MYSQL"].split())
    columns = ", ".join(f"`{name}` {_MYSQL_TYPES.get(kind, kind)}" for name, kind in types.items())
    with closing(pymysql.connect(**given | {"port": int(given["port"])})) as connection:
        cursor = connection.cursor()
        # The catalogue, which tells a TIMESTAMP from a DATETIME, lists no temporary table.
        cursor.execute(f"CREATE TABLE `{table}` ({columns})")

        def result(query=None):
            cursor.execute(query or f"SELECT * FROM `{table}` ORDER BY id")
            names = [each[0] for each in cursor.description]
            return pd.DataFrame(list(cursor.fetchall()), columns=names, dtype=object)

        try:
            cursor.execute("SET time_zone = '+00:00'")
            rows = [list(map(stored, row, types.values())) for row in values]
            cursor.executemany(
                f"INSERT INTO `{table}` VALUES ({', '.join(['%s'] * len(types))})", rows
            )
            offset = f"{pd.Timestamp('2024-01-01', tz=zone):%z}"  # A new server knows no names.
            cursor.execute(f"SET time_zone = '{offset[:3]}:{offset[3:]}'")
            yield result
        finally:
            cursor.execute(f"DROP TABLE `{table}`")


@cache
def _spark_session():
    from pyspark.sql import SparkSession

    settings = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    settings |= {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "1"}
    settings |= {"spark.sql.timeType.enabled": "true"}
    master = os.environ["GLASSKERN_TEST_SPARK"]
    return SparkSession.builder.master(master).config(map=settings).getOrCreate()


@contextmanager
def _spark(table, types, values, zone):
    session = _spark_session()
    session.conf.set("spark.sql.session.timeZone", zone)
    texts = [[None if cell is None else str(cell) for cell in row] for row in values]
    frame = session.createDataFrame(texts, ", ".join(f"`{name}` STRING" for name in types))
    casts = (f"CAST(`{n}` AS {_SPARK_TYPES.get(kind, kind)}) AS `{n}`" for n, kind in types.items())
    frame.selectExpr(*casts).localCheckpoint().createOrReplaceTempView(f"`{table}`")

    def result(query=None):
        found = session.sql(query or f"SELECT * FROM `{table}` ORDER BY id")
        return pd.DataFrame(map(tuple, found.collect()), columns=found.columns, dtype=object)

    yield result


DATABASES = {"mysql": _mysql, "spark": _spark}
NAMED = [name for name in DATABASES if f"GLASSKERN_TEST_{name.upper()}" in os.environ]
