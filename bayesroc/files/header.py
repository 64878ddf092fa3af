"""Where the wanted columns are, among names as people spell them."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from bayesroc.data.columns import list_values
from bayesroc.errors import InputError
from bayesroc.files.batch import Wanted

HEADER_ROWS = 100  # in which to look for it, under titles


def folded(text: str) -> str:
    """The text without the differences that people don't mean: case, spaces, underscores.

    Nor the apostrophe that keeps a spreadsheet from taking it for a formula.
    """
    text = unicodedata.normalize("NFKC", text)
    return re.sub(r"[\s_\ufeff\u200b]+|^'(?=\s*[=+@-])", " ", text).strip().casefold()


def has_names(row: Sequence[str], names: Sequence[str]) -> bool:
    return set(map(folded, names)) <= set(map(folded, row))


def numbered(width: int) -> list[str]:
    """The header of a file that has none."""
    return [str(number + 1) for number in range(width)]


def find_header(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """The first of the rows that names every column."""
    wanted = set(map(folded, names))
    n_matches = [len(wanted.intersection(map(folded, row))) for row in rows]
    if all(name.isdigit() for name in wanted):  # under other numbers, these would be data
        first = next((i for i, count in enumerate(n_matches) if count == len(wanted)), 0)
        above = any(re.fullmatch(r"[\d.,\s-]*\d", cell) for row in rows[:first] for cell in row)
        beside = rows[first] if len(wanted) == 1 and 1 in n_matches else ()  # one is easily met
        if above or any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in beside):
            raise InputError("--no-header must be given to name columns by number; got no header")
    if len(wanted) in n_matches:
        return n_matches.index(len(wanted))
    n_words = [sum(cell.strip()[:1].isalpha() for cell in row) for row in rows]
    best = max(range(len(rows)), key=lambda i: (n_matches[i], n_words[i]), default=None)
    header = [] if best is None else [cell.strip() for cell in rows[best] if cell.strip()]
    spelt = {folded(cell): cell for cell in header}
    name = next(name for name in names if folded(name) not in spelt)
    close = get_close_matches(folded(name), spelt, n=1)
    hint = f". Did you mean {spelt[close[0]]!r}?" if close else ""
    if any("\0" in cell for cell in header):
        hint = ". If it is UTF-16 text, pass --encoding utf-16-le"
    elif not close and (not any(n_matches) or name.isdigit()) and header != numbered(len(header)):
        hint = ". If it has no header, pass --no-header and name the columns 1, 2, ..."
    shown = list_values([cell[:60] for cell in header], 30)
    raise InputError(f"no column {name!r}; the file has {shown}{hint}")


def positions(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each name is. An exact spelling comes first."""
    find_header([header], names)
    columns = []
    for name in names:
        places = [i for i, cell in enumerate(header) if cell == name]
        places = places or [i for i, cell in enumerate(header) if folded(cell) == folded(name)]
        if len(places) > 1:
            raise InputError(
                f"{name!r} must name one column; got {list_values([header[i] for i in places])}, "
                f"the columns {[i + 1 for i in places]}. Rename one, or spell it exactly"
            )
        columns.append(places[0])
    return columns


def outer_name(name: str, header: Sequence[str]) -> str:
    """The column that holds a name: its own, or for "judge.scores.0" perhaps "judge"."""
    outer = name.partition(".")[0]
    return outer if has_names(header, [outer]) and not has_names(header, [name]) else name


def places_to_read(header: Sequence[str], wanted: Wanted) -> list[int]:
    """The columns that could be wanted. A part of a folder need not have them all."""
    names = {folded(outer_name(name, header)) for name in (*wanted.names, *wanted.extras)}
    return [i for i, cell in enumerate(header) if wanted.whole or folded(cell) in names]
