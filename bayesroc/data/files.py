"""Reading a label and a score column from a user's file."""

import csv
from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesroc._types import FilePath
from bayesroc.data.columns import describe_rows, list_values
from bayesroc.errors import InputError


def read_columns(path: FilePath, names: Sequence[str]) -> pd.DataFrame:
    """The named columns of a CSV file."""
    try:
        frame = pd.read_csv(path, encoding="utf-8-sig")
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"FILE must be a readable CSV file; got {str(path)!r}: {error}") from error
    for name in names:
        if name not in frame:
            raise InputError(f"no column {name!r}; the file has {list_values(list(frame), 30)}")
    return frame[list(dict.fromkeys(names))]


def numeric(column: pd.Series) -> pd.Series:
    """The column as numbers. One word in it makes pandas read all of it as text."""
    numbers = pd.to_numeric(column, errors="coerce")
    if (words := numbers.isna() & column.notna()).any():
        found = describe_rows(words.to_numpy(), column.to_numpy())
        raise InputError(f"column {column.name!r} must hold numbers; got other text in {found}")
    return numbers


def match_label(labels: pd.Series, typed: str | None) -> Any:
    """The label that `typed` spells; `typed` itself if there is none."""
    spelt = {str(label).casefold(): label for label in labels.dropna().unique().tolist()}
    return None if typed is None else spelt.get(typed.casefold(), spelt.get(f"{typed}.0", typed))
