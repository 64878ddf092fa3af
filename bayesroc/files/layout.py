"""Where the table starts in delimited text, what separates its cells, and what its header is."""

import csv
import re
from collections.abc import Iterable
from operator import itemgetter
from typing import Any, NamedTuple

from bayesroc.errors import InputError
from bayesroc.files.batch import Source, Wanted
from bayesroc.files.header import find_header, has_names, numbered, positions

MAX_LINE = 2**24  # characters, of a line or of a quoted cell
_SEPARATORS = "\t;|, "  # from the least likely to occur within a cell
_NUMBER_OR_GAP = re.compile(r"[^a-z]*+((e[+-]?\d++|nan?)\W*+)?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+$€£¥]*+(\d++([.,]\d*+)?|[.,]\d++)([eE][-+]?\d++|%)?")
_DECIMAL_COMMA = re.compile(r"\s*-?\d+,\d+\s*")


class Layout(NamedTuple):
    start: int  # the number of lines above the data
    separator: str
    header: list[str]


def split_rows(lines: Iterable[str], separator: str, source: Source) -> Any:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    lines = (f"{line.strip()}\n" for line in lines) if separator == " " else lines
    quoting: Any = csv.QUOTE_NONE if source.quotes == "none" else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)


def is_score(cell: str, wanted: Wanted) -> bool:
    return bool(_NUMBER_OR_GAP.fullmatch(cell)) or cell.strip() in wanted.levels


def is_split(row: list[str], place: int) -> bool:
    """Whether a decimal comma may have been taken for a separator."""
    return bool(_DECIMAL_COMMA.fullmatch(",".join(row[place : place + 2])))


def find_layout(head: list[str], source: Source, wanted: Wanted) -> Layout:
    if source.no_header:
        separator = source.separator or _separator_by_score(head, source, wanted)
        first: list[str] = next(filter(any, split_rows(head, separator, source)), [])
        return Layout(0, separator, numbered(len(first)))
    candidates: list[Layout] = []
    for separator in source.separator or ",|;\t ":
        # Spaces come last, or a title that mentions the columns would pass for the header.
        if separator != " " or not any(has_names(row, wanted.names) for *_, row in candidates):
            candidates.sort(key=itemgetter(0))
            reader = split_rows(head, separator, source)
            candidates += [Layout(reader.line_num, separator, row) for row in reader]
    chosen = find_header([candidate.header for candidate in candidates], wanted.names)
    start, separator, header = candidates[chosen]
    is_open = len(header) == 1 and not source.separator  # one name shows no separator
    if is_open and (after_row_name := re.match(r'"[^"]*"([\t; ])\S', "".join(head[start:]))):
        separator = after_row_name[1]
    rows = [row for row in split_rows(head[start:], separator, source) if row]
    if _has_row_names(Layout(start, separator, header), head, rows, wanted):
        header = ["", *header]
    elif is_open and any(len(row) > 1 for row in rows):
        separator = ";"  # in a lone column, a comma is part of the number
    return Layout(start, separator, header)


def _separator_by_score(head: list[str], source: Source, wanted: Wanted) -> str:
    """With no header to go by, the one that puts scores in the score's column."""
    tables = {mark: [*filter(any, split_rows(head, mark, source))] for mark in _SEPARATORS}
    if source.decimal == "," and wanted.names == ["1"] and _DECIMAL_COMMA.fullmatch(head[0]):
        return ";"
    place = int(wanted.values[0]) - 1 if wanted.values[0].isdecimal() else MAX_LINE
    fitting: dict[str, list[str]] = {}
    for mark, rows in tables.items():
        scores = [row[place].strip() for row in rows if len(row) > max(place, 1)]
        if 2 * sum(is_score(cell, wanted) for cell in scores) > len(rows):
            fitting[mark] = scores
    if not fitting:
        return max(tables, key=lambda mark: len(tables[mark][0]) if tables[mark] else 0)
    best, *others = fitting
    # Commas within numbers, and spaces beside a separator, are no rivals to it.
    with_comma = (cell for row in tables[best] for cell in row if "," in cell)
    are_decimal = all(re.fullmatch(r"[^,a-z]*\d,\d[^,]*", cell) for cell in with_comma)
    for mark in others:
        cells = [cell.strip(best) for cell in fitting[mark]]
        are_scores = any(_NUMBER.fullmatch(cell) or cell in wanted.levels for cell in cells)
        if are_scores and cells != fitting[best] and not (mark == "," and are_decimal):
            raise InputError(
                f"--separator must say what separates the cells; got scores in column "
                f"{place + 1} with {best!r} and with {mark!r}"
            )
    return best


def _has_row_names(layout: Layout, head: list[str], rows: list[list[str]], wanted: Wanted) -> bool:
    """R's write.table puts no name over them. It quotes them, or the labels show it."""
    names = {row[0] for row in rows if len(row) == len(layout.header) + 1}
    if len(names) < len(rows) or not any(row[-1].strip() for row in rows):
        return False
    first = positions(layout.header, wanted.names)[0]
    are_quoted = all(line.startswith('"') for line in head[layout.start - 1 :] if line.strip())
    if wanted.label is None:
        return are_quoted and not (layout.separator == "," and is_split(rows[0], first))
    n_unshifted, n_shifted = (len({row[i] for row in rows}) for i in (first, first + 1))
    labels_are_shifted = n_unshifted > 2 and n_shifted <= 2
    return labels_are_shifted or (are_quoted and n_unshifted >= n_shifted)
