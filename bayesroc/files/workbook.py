"""The rows of an Excel sheet."""

import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from bayesroc.data.columns import list_values
from bayesroc.errors import InputError
from bayesroc.files.batch import LOOSE, Batch, Row, Source, Wanted, empty_batch, gathered
from bayesroc.files.header import (
    HEADER_ROWS,
    find_header,
    folded,
    has_names,
    numbered,
    places_to_read,
)
from bayesroc.files.values import text_of

MAX_ROWS = 2**20  # Excel's own limit


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """As stored. openpyxl would half decode them, and then "_x0041_" would pass for a code."""
        if part := self.package.find(SHARED_STRINGS):
            for _, node in iterparse(self.archive.open(part.PartName[1:])):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    self.shared_strings.append(Text.from_tree(node).content)
                    node.clear()


def _sheets(file: IO[bytes], values: bool) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles, which are not read
        reader = _Reader(file, read_only=True, data_only=values)
        reader.read()
    pages = reader.wb.worksheets
    if not pages:
        raise InputError(
            "FILE must be saved as an ordinary .xlsx; got no sheet, as in Strict Open XML"
        )
    for page in pages:
        page.reset_dimensions()  # some programs record too few rows
    return {page.title: page for page in pages}


def workbook_batches(file: IO[bytes], source: Source, wanted: Wanted) -> Iterator[Batch]:
    """From the named sheet or the only one with the columns."""
    sheets, sheet, names = _sheets(file, values=True), source.sheet, wanted.names
    titles = [title for title in sheets if sheet is None or folded(title) == folded(sheet)]
    if not titles:
        raise InputError(f"--sheet must be one of {list_values([*sheets], 30)}; got {sheet!r}")
    heads = {
        title: [
            [text_of(_meant(value)) for value in row]
            for row in islice(sheets[title].values, HEADER_ROWS)
        ]
        for title in titles
    }
    if source.no_header:
        heads = {title: [numbered(max(map(len, head), default=0))] for title, head in heads.items()}
    titles = [title for title in titles if any(has_names(row, names) for row in heads[title])]
    if len(titles) > 1:
        raise InputError(
            f"--sheet must say which sheet to read; got the columns in {list_values(titles)}"
        )
    head = heads[titles[0]] if titles else list(chain(*heads.values()))
    start = find_header(head, names)
    # A column may have values and no name.
    width = max(i + 1 for row in head[start:] for i, cell in enumerate(row) if cell.strip())
    header = head[start][:width]
    header += [""] * (width - len(header))
    rows = _rows(sheets[titles[0]], 0 if source.no_header else start + 1)
    schema = pa.schema((name, LOOSE) for name in header)
    empty = empty_batch(schema, places_to_read(header, wanted))
    yield empty
    yield from gathered(_values(rows, _formulas(file, titles[0]), empty, wanted.whole), empty)


def _values(
    rows: Iterator[tuple[int, Any]], formulas: Iterator[tuple[int, Any]], empty: Batch, whole: bool
) -> Iterator[Row]:
    width = len(empty.schema)
    for number, row in rows:
        # A formula that gave empty text has the type "str"; one that was never worked out doesn't.
        if bare := [i for i in empty.cells if i < len(row) and _is_bare(row[i])]:
            written = next(cells for at, cells in formulas if at == number)
            if unsaved := [written[i].coordinate for i in bare if written[i].data_type == "f"]:
                raise InputError(
                    f"FILE must have its formulas' values saved; got none in {unsaved[0]}. "
                    "Open it in a spreadsheet program and save it"
                )
        if whole and (past := [cell for cell in row[width:] if text_of(cell.value).strip()]):
            raise InputError(
                f"each row must end with the header's {width} columns; got a value in "
                f"{past[0].coordinate}. Give that column a name"
            )
        if any(text_of(cell.value).strip() for cell in row):
            yield number, [_meant(row[i].value) if i < len(row) else None for i in empty.cells]


def _meant(value: Any) -> Any:
    """Excel stores a control character as a code, such as _x000D_."""
    return unescape(value) if isinstance(value, str) else value


def _formulas(file: IO[bytes], title: str) -> Iterator[tuple[int, Any]]:
    """A generator, so that the sheet is opened again only if a cell needs it."""
    yield from _rows(_sheets(file, values=False)[title], 0)


def _is_bare(cell: Any) -> bool:
    return cell.value is None and cell.data_type == "n"


def _rows(page: Any, skipped: int) -> Iterator[tuple[int, Any]]:
    for number, row in islice(enumerate(page.iter_rows(), 1), skipped, None):
        if number > MAX_ROWS:
            raise InputError(f"a sheet must have at most {MAX_ROWS:,} rows; got more")
        if row:
            yield number, row
