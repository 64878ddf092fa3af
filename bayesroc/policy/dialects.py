"""How each SQL engine spells names and text, and reads a column whose type is not known."""

from collections.abc import Callable
from dataclasses import dataclass

from bayesroc.policy import literals


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """In each template, {column} is a quoted name and {number} is that column `as_number`.

    Attributes
    ----------
    name, text, number
        Spell a column's name, a text and a finite float.
    as_number, is_finite, is_eer
        The column as a double; whether it is a valid score; whether it is a valid EER.
    bool_as_number
        A longer `as_number`, for engines whose short one refuses a BOOLEAN.
    as_text, text_end
        The column as text that equals only the very same text, with `text_end` after it.
    is_text, times_are_text
        Whether the column's type is one of text; and whether that of a time is.
    as_time, time
        The column as an instant; and one to compare it with, from {time} in UTC.
    flag, true, false
        A {condition} as a value, and the two constants.
    """

    name: Callable[[str], str]
    text: Callable[[str], str]
    number: Callable[[float], str] = literals.double
    as_number: str
    bool_as_number: str | None = None
    is_finite: str
    is_eer: str
    as_text: str
    text_end: str = ""
    is_text: str = ""
    times_are_text: bool = False
    as_time: str = ""
    time: str = "'{time}'"
    flag: str = "{condition}"
    true: str = "TRUE"
    false: str = "FALSE"


# SQLite and MySQL compare any text with a number. This is false for 'n/a' in both: SQLite
# does not convert what has a plus sign, and MySQL makes the COALESCE text if the column is.
_IS_NO_TEXT = "+{column} = COALESCE({column} + 0, {column})"
# MySQL reads the start of any text as a number. It has no NaN or infinity.
_SPELLS_NUMBER = "{column} REGEXP '^-?[0-9]*[.]?[0-9]+([eE][-+]?[0-9]+)?$'"

# Engines that have NaN rank it above infinity; all but BigQuery, where it fails any comparison.
# The text with no dialect has no way to tell a type, and so no `is_text` or `as_time`.
STANDARD = Dialect(
    name=literals.double_quoted,
    text=literals.portable_text,
    number=literals.portable_double,
    as_number="{column}",
    is_finite="{column} * 0 = 0 AND " + _IS_NO_TEXT,
    is_eer="{column} * -1e0 <= 0 AND " + _IS_NO_TEXT,
    as_text="CAST({column} AS VARCHAR) || ''",  # SQLite drops a collation at the ||
    true="1 = 1",  # SQLite takes TRUE for a column, if one has that name
    false="1 = 0",
)

BY_NAME = {
    "duckdb": Dialect(
        name=literals.double_quoted,
        text=literals.single_quoted,
        as_number="TRY_CAST({column} AS DOUBLE)",
        is_finite="isfinite({number})",
        is_eer="{number} BETWEEN 0 AND 'Infinity'",
        as_text="{column}::VARCHAR COLLATE C",
        is_text="typeof({column}) SIMILAR TO '(VARCHAR|ENUM).*'",
        as_time=(
            "CASE typeof({column}) WHEN 'TIMESTAMP WITH TIME ZONE' "
            "THEN epoch({column}::TIMESTAMPTZ) ELSE epoch(TRY_CAST({column} AS TIMESTAMP)) END"
        ),
        time="epoch(TIMESTAMP '{time}')",
    ),
    "sqlite": Dialect(
        name=literals.backticked,  # in double quotes, a misspelt name would be text
        text=literals.single_quoted,
        number=literals.sqlite_double,
        as_number="CAST({column} AS REAL)",
        is_finite="{number} = {column} AND {column} * 0 = 0",
        is_eer="{number} = {column} AND {number} >= 0",
        as_text="CAST({column} AS TEXT) COLLATE BINARY",
        is_text="typeof({column}) = 'text'",
        times_are_text=True,
        as_time="julianday({column})",
        time="julianday('{time}')",
        true="1",
        false="0",
    ),
    "postgres": Dialect(
        name=literals.double_quoted,
        text=literals.single_quoted,
        number=literals.decimal,
        as_number="{column}::float8",
        bool_as_number="replace(replace({column}::text, 'true', '1'), 'false', '0')::float8",
        is_finite="abs({number}) < 'Infinity'",
        is_eer="{number} BETWEEN 0 AND 'Infinity'",
        as_text='{column}::text COLLATE "C"',
        is_text="pg_typeof({column})::text ~ 'text|char'",
        as_time=(
            "CASE pg_typeof({column}) WHEN 'timestamptz'::regtype "
            "THEN {column}::timestamptz AT TIME ZONE 'UTC' ELSE {column}::timestamp END"
        ),
    ),
    "mysql": Dialect(
        name=literals.backticked,
        text=literals.portable_text,  # right with NO_BACKSLASH_ESCAPES too
        number=literals.with_exponent,  # or text would be compared as a DECIMAL
        as_number="{column}",
        is_finite=_SPELLS_NUMBER,
        is_eer=_SPELLS_NUMBER + " AND {column} >= 0e0",
        as_text="CAST(CONVERT({column} USING utf8mb4) AS BINARY)",
        is_text="CHARSET({column}) <> 'binary'",
        as_time="CAST({column} AS DATETIME(6))",
        time="TIMESTAMP '{time}'",
    ),
    "spark": Dialect(
        name=literals.spark_name,
        text=literals.spark_text,
        as_number="TRY_CAST({column} AS DOUBLE)",
        is_finite="abs({number}) < double('Infinity')",
        is_eer="{number} BETWEEN 0 AND double('Infinity')",
        as_text="CAST({column} AS STRING)",
        is_text="typeof({column}) RLIKE 'string|char'",
        as_time=(
            "CASE typeof({column}) WHEN 'timestamp' THEN CAST({column} AS TIMESTAMP) "
            "ELSE CAST(CAST({column} AS TIMESTAMP_NTZ) || 'Z' AS TIMESTAMP) END"
        ),
        time="TIMESTAMP '{time}Z'",
    ),
    "bigquery": Dialect(
        name=literals.bigquery_name,
        text=literals.escaped_text,
        number=literals.decimal,
        as_number="SAFE_CAST({column} AS FLOAT64)",
        bool_as_number=(
            "SAFE_CAST(REPLACE(REPLACE(CAST({column} AS STRING), 'true', '1'), 'false', '0') "
            "AS FLOAT64)"
        ),
        is_finite="ABS({number}) < CAST('inf' AS FLOAT64)",
        is_eer="{number} >= 0",
        as_text="COLLATE(CAST({column} AS STRING), '')",
        is_text="""LEFT(FORMAT('%T', {column}), 1) IN ('"', "'")""",  # as its literal starts
        as_time="SAFE_CAST({column} AS TIMESTAMP)",
        time="TIMESTAMP '{time}+00'",
    ),
    "snowflake": Dialect(
        name=literals.double_quoted,
        text=literals.escaped_text,
        as_number="{column}::DOUBLE",
        bool_as_number="TO_VARIANT({column})::DOUBLE",
        is_finite="ABS({number}) < 'inf'::DOUBLE",
        is_eer="{number} BETWEEN 0 AND 'inf'::DOUBLE",
        as_text="COLLATE({column}::VARCHAR, 'utf8')",
        is_text="IS_VARCHAR(TO_VARIANT({column}))",
        as_time=(
            "CASE WHEN TYPEOF(TO_VARIANT({column})) IN ('TIMESTAMP_TZ', 'TIMESTAMP_LTZ') "
            "THEN CONVERT_TIMEZONE('UTC', {column}::TIMESTAMP_TZ)::TIMESTAMP_NTZ "
            "ELSE {column}::TIMESTAMP_NTZ END"
        ),
        time="'{time}'::TIMESTAMP_NTZ",
    ),
    "tsql": Dialect(
        name=literals.bracketed,
        text=literals.tsql_text,
        as_number="TRY_CAST({column} AS FLOAT)",
        # Empty text is cast to 0, and ISNUMERIC passes '$'.
        is_finite="ISNUMERIC({column}) = 1 AND {number} IS NOT NULL",
        is_eer="ISNUMERIC({column}) = 1 AND {number} >= 0",
        # Every collation ignores spaces at the end.
        as_text="CAST({column} AS NVARCHAR(MAX)) COLLATE Latin1_General_BIN2 + N'.'",
        text_end=".",
        is_text="SQL_VARIANT_PROPERTY({column}, 'Collation') IS NOT NULL",
        as_time="TRY_CAST({column} AS DATETIMEOFFSET)",
        flag="CASE WHEN {condition} THEN 1 ELSE 0 END",
        true="1",
        false="0",
    ),
}
