"""Real SQL engines behind one face: load an Arrow table, and select expressions from it."""

import datetime
import math
import os
import sqlite3
from decimal import Decimal
from typing import ClassVar
from unittest import mock

import duckdb
import pyarrow as pa
import pytest

ENGINES = [
    "duckdb",
    "sqlite",
    pytest.param("postgres", marks=pytest.mark.server),
    pytest.param("mariadb", marks=pytest.mark.server),
    pytest.param("mariadb-ansi", marks=pytest.mark.server),
    pytest.param("spark-ansi", marks=pytest.mark.spark),
    pytest.param("spark-legacy", marks=pytest.mark.spark),
]
# Not UTC, and with an hour that comes twice, so that SQL which leans on the session's zone fails.
ZONE = "America/New_York"


def connect(name, request):
    if name.startswith("spark"):
        return Spark(name, request.getfixturevalue("spark"))
    if name in ("duckdb", "sqlite"):
        return {"duckdb": DuckDB, "sqlite": SQLite}[name](name)
    # Once the servers are promised, a missing one is a failure.
    if not (folder := os.environ.get("BAYESROC_TEST_SERVERS")):
        pytest.skip("no server: run the tests under .ci/with-servers")
    return Postgres(name, folder) if name == "postgres" else MariaDB(name, folder)


class Engine:
    """Values go in as parameters, so that they owe nothing to the spelling under test."""

    quote = '"'
    placeholder = "%s"
    has_standard_quotes = True
    types: ClassVar = {}

    def load(self, table, declared=None):
        """`declared` gives some columns a type in the engine's own words."""
        columns = [
            f"{self.quoted(field.name)} {(declared or {}).get(field.name) or self.type_of(field)}"
            for field in table.schema
        ]
        cursor = self.connection.cursor()
        cursor.execute("DROP TABLE IF EXISTS cases")
        cursor.execute(f"CREATE TEMPORARY TABLE cases (row_id INT, {', '.join(columns)})")
        rows = [(i, *map(self.stored, row.values())) for i, row in enumerate(table.to_pylist())]
        placeholders = ", ".join([self.placeholder] * len(rows[0]))
        cursor.executemany(f"INSERT INTO cases VALUES ({placeholders})", rows)

    def quoted(self, name):
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def type_of(self, field):
        if pa.types.is_decimal(field.type):
            return f"DECIMAL({field.type.precision}, {field.type.scale})"
        shared = {"int64": "BIGINT", "bool": "BOOLEAN", "string": "TEXT", "date32[day]": "DATE"}
        return (shared | self.types)[str(field.type)]

    def stored(self, value):
        return value

    def rows(self, query):
        cursor = self.connection.cursor()
        cursor.execute(query)
        return cursor.fetchall()

    def select(self, expressions):
        """Each expression's values, from one query."""
        named = ", ".join(f"{sql} AS result_{i}" for i, sql in enumerate(expressions))
        rows = sorted(self.rows(f"SELECT row_id, {named} FROM cases"), key=lambda row: row[0])
        return [list(column) for column in zip(*rows, strict=True)][1:]

    def close(self):
        self.connection.close()


class DuckDB(Engine):
    dialect = "duckdb"
    error = duckdb.Error

    def __init__(self, name):
        self.name = name
        self.connection = duckdb.connect()
        self.connection.execute(f"SET TimeZone = '{ZONE}'")

    def load(self, table, declared=None):
        self.connection.register("source", table.add_column(0, "row_id", [range(len(table))]))
        self.connection.execute("CREATE OR REPLACE TABLE cases AS SELECT * FROM source")
        for name, kind in (declared or {}).items():
            self.connection.execute(f"ALTER TABLE cases ALTER {self.quoted(name)} TYPE {kind}")

    def rows(self, query):
        return self.connection.execute(query).fetchall()


class SQLite(Engine):
    dialect = "sqlite"
    error = sqlite3.Error
    placeholder = "?"
    types: ClassVar = {
        "double": "REAL",
        "float": "REAL",
        "timestamp[us]": "TIMESTAMP",
        "timestamp[us, tz=UTC]": "TIMESTAMP",
    }

    def __init__(self, name):
        self.name = name
        self.connection = sqlite3.connect(":memory:")

    def stored(self, value):
        if isinstance(value, datetime.date):
            return str(value)
        return float(value) if isinstance(value, Decimal) else value


class Postgres(Engine):
    dialect = "postgres"
    types: ClassVar = {
        "double": "DOUBLE PRECISION",
        "float": "REAL",
        "timestamp[us]": "TIMESTAMP",
        "timestamp[us, tz=UTC]": "TIMESTAMPTZ",
    }

    def __init__(self, name, folder):
        import psycopg

        self.name = name
        self.error = psycopg.Error
        self.connection = psycopg.connect(
            host=folder, user="tester", dbname="postgres", autocommit=True
        )
        self.connection.execute(f"SET TIME ZONE '{ZONE}'")
        self.connection.execute(
            "CREATE COLLATION pg_temp.caseless "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )


class MariaDB(Engine):
    dialect = "mysql"
    quote = "`"
    types: ClassVar = {
        "double": "DOUBLE",
        "float": "FLOAT",
        "timestamp[us]": "DATETIME(6)",
        "timestamp[us, tz=UTC]": "DATETIME(6)",
    }

    def __init__(self, name, folder):
        import pymysql

        self.name = name
        self.error = pymysql.Error
        self.connection = pymysql.connect(unix_socket=f"{folder}/mariadb.sock", user="tester")
        self.rows("CREATE DATABASE IF NOT EXISTS tests")
        self.rows("USE tests")
        self.has_standard_quotes = name == "mariadb-ansi"
        if self.has_standard_quotes:
            self.rows("SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES,NO_BACKSLASH_ESCAPES')")

    def stored(self, value):
        """It has no NaN or infinity."""
        return None if isinstance(value, float) and not math.isfinite(value) else value


class SparkError(Exception):
    pass


class Spark(Engine):
    dialect = "spark"
    quote = "`"
    has_standard_quotes = False
    error = SparkError

    def __init__(self, name, session):
        self.name = name
        self.session = session.newSession()
        self.session.conf.set("spark.sql.ansi.enabled", name == "spark-ansi")
        self.session.conf.set("spark.sql.session.timeZone", ZONE)

    def load(self, table, declared=None):
        from pyspark.sql.pandas.types import from_arrow_schema

        table = table.add_column(0, "row_id", [range(len(table))])
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        frame = self.session.createDataFrame(table, schema)
        for name, kind in (declared or {}).items():
            frame = frame.withColumn(name, frame[name].cast(kind))
        frame.createOrReplaceTempView("cases")

    def rows(self, query):
        # PySpark takes a sixth of a second to fetch each error's stack from Java.
        with mock.patch(
            "pyspark.errors.exceptions.captured.convert_exception",
            lambda java_error: SparkError(java_error.getMessage()),
        ):
            return self.session.sql(query).collect()

    def close(self):
        """The session is the other tests' too."""
