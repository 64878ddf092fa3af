"""Delimited text, with no row lost to a stray quote or shifted by a stray separator."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from bayesroc.data.columns import list_values
from bayesroc.errors import InputError
from bayesroc.files.batch import Batch, Row, Source, Wanted, empty_batch, gathered
from bayesroc.files.header import HEADER_ROWS, numbered, places_to_read, positions
from bayesroc.files.layout import MAX_LINE, Layout, find_layout, is_score, is_split, split_rows

_LINE_END = re.compile(r"\r\n?|\n")
_PADDING = r"(?m)^[^\S\r\n]|[^\S\r\n]([ \t\r]|$)|\r[ \t]"  # among cells that spaces separate
_MAX_CHARACTER_BYTES = 4  # in UTF-8
_MOST_LABELS = 1000  # that are remembered, to tell a row from a line of text


def whole_lines(blocks: Iterator[str]) -> Iterator[str]:
    for block in blocks:
        if len(block) - max(block.rfind("\n"), block.rfind("\r")) > MAX_LINE:
            raise InputError(f"each line must have at most {MAX_LINE:,} characters; got more")
        yield block


def lines_of(block: str) -> Iterator[str]:
    return io.StringIO(block, newline="")


def delimited_batches(blocks: Iterator[str], source: Source, wanted: Wanted) -> Iterator[Batch]:
    blocks = whole_lines(blocks)
    block = next(blocks, "")
    head = list(islice(lines_of(block), HEADER_ROWS))
    layout = find_layout(head, source, wanted)
    table = _Table(layout, "".join(head[layout.start - 1 : layout.start]), source, wanted)
    yield table.empty
    block = block[sum(map(len, head[: layout.start])) :] or next(blocks, "")
    while block:
        regular = table.regular(block)
        batches = [regular] if regular else gathered(table.rows(block, blocks), table.empty)
        for batch in batches:
            table.check_quotes(batch)
            yield batch
        block = next(blocks, "")
    table.check_quotes(table.empty)  # a header's quote may have taken in every row


def _stray_quote(got: str) -> InputError:
    return InputError(
        f"FILE must close its quotes; got {got}. If quotes are just text in this file, pass "
        "--quotes none; if it is right, --quotes standard"
    )


class _Table:
    def __init__(self, layout: Layout, header_line: str, source: Source, wanted: Wanted) -> None:
        self.done, self.separator, self.header = layout
        self.source, self.wanted, self.width = source, wanted, len(self.header)
        self.places = positions(self.header, wanted.names)
        self.values = self.places[-len(wanted.values) :]  # the score's place comes first
        # Quotes are marks only round a whole cell. Elsewhere the libraries would drop them.
        mark = re.escape(self.separator)
        padding, gap = ("", " ++") if self.separator == " " else (" *+", mark)
        self.cell = re.compile(rf'(?:{padding}("(?:[^"]++|"")*+"){padding}|([^{mark}]*+)){gap}')
        spaces = "" if self.separator == " " else " *"
        plain = rf'("([^"\r\n]|"")*"|{spaces}([^ "{mark}\r\n][^{mark}\r\n]*)?)'
        self.plain_block = rf"^({plain}[{mark}\r\n])*{plain}$"
        spelt = self._cells(header_line.strip("\r\n"))
        is_misquoted = len(spelt) == self.width and any(name[:1] == '"' for name in spelt)
        schema = pa.schema((name, pa.string()) for name in (spelt if is_misquoted else self.header))
        self.empty = empty_batch(schema, places_to_read(self.header, wanted), self.separator)
        self.has_full_row = False
        self.first_padded: tuple[int, list[str]] | None = None
        self.labels: set[str] = set()
        # For a quote that spans lines: its row, how many rows it should hold, and their labels.
        self.spanning: list[tuple[int, int, list[set[str]]]] = []
        self._note_quotes(self.done, self.header, n_rows=0)

    def regular(self, block: str) -> Batch | None:
        """The block by Arrow, which is quick, if every line is just one whole row."""
        # Arrow's own copy: if its threads free Python's bytes as Python exits, the process aborts.
        content, has_quotes = pa.scalar(block, pa.string()), self.source.quotes != "none"
        if self.separator == " " and pc.match_substring_regex(content, _PADDING).as_py():
            return None
        is_quoted = has_quotes and '"' in block
        if is_quoted and not pc.match_substring_regex(content, self.plain_block).as_py():
            return None
        names = numbered(self.width)
        kinds = {names[place]: pa.string() for place in self.empty.cells}
        block_size = _MAX_CHARACTER_BYTES * len(block) + 1
        try:
            table = arrow_csv.read_csv(
                content.as_buffer(),
                arrow_csv.ReadOptions(block_size=block_size, column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if has_quotes else False,
                    ignore_empty_lines=False,
                ),
                arrow_csv.ConvertOptions(column_types=kinds, include_columns=list(kinds)),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        cells = dict(zip(self.empty.cells, columns, strict=True))
        are_blank = (pc.equal(pc.utf8_trim_whitespace(cells[i]), "") for i in self.places)
        if reduce(pc.and_, are_blank).true_count:
            return None  # the row may be empty
        self._note_full_row()
        rows = self.done + 1 + np.arange(len(table))
        self.done += len(table)
        return replace(self.empty, cells=cells, rows=rows)

    def rows(self, block: str, blocks: Iterator[str]) -> Iterator[Row]:
        """The block's rows one by one, and those of further blocks if a quote runs into them."""
        waiting, taken = deque(lines_of(block)), []

        def lines() -> Iterator[str]:
            while True:
                if not waiting:
                    waiting.extend(lines_of(next(blocks, "")))
                if not waiting:
                    raise _stray_quote(f"one at row {self.done + 1} that is open at the end")
                taken.append(waiting.popleft())
                yield taken[-1]

        reader = split_rows(lines(), self.separator, self.source)
        while waiting:
            try:
                row, number = next(reader), self.done + 1
            except csv.Error as error:
                raise _stray_quote(f"{error} after row {self.done}") from None
            row = self._as_spelt(number, row, "".join(taken))
            self.done += len(taken)
            taken.clear()
            # In a lone column, an empty line is a missing value.
            if any(map(str.strip, row)) or self.width == 1:
                self._check_width(number, row)
                yield number, [row[i] if i < len(row) else "" for i in self.empty.cells]

    def _as_spelt(self, number: int, row: list[str], text: str) -> list[str]:
        """With the leading spaces, and the quotes within a cell, that the library leaves out."""
        text = text.strip() if self.separator == " " else text.rstrip("\r\n")
        if '"' not in text or self.source.quotes == "none":
            return row if self.separator == " " else text.split(self.separator)
        self._note_quotes(number, row)
        cells = self._cells(text)
        if len(cells) != len(row) and self.wanted.whole:
            raise _stray_quote(f"one at row {number} that closes in the middle of its cell")
        return cells if len(cells) == len(row) else row

    def _cells(self, text: str) -> list[str]:
        pairs = self.cell.findall(text + self.separator)
        return [quoted[1:-1].replace('""', '"') or bare for quoted, bare in pairs]

    def _note_quotes(self, number: int, row: list[str], n_rows: int = 1) -> None:
        if self.source.quotes is not None:
            return
        lines = _LINE_END.split(self.separator.join(row))
        if len(lines) == 1 and len(row) >= self.width:
            return
        separator = self.separator.strip(" ") or None  # None splits at any run of spaces
        split = [line.split(separator) for line in lines]
        is_short = len(split[0]) == self.width > len(row)
        if is_short and self.separator in "".join(row[: max(self.empty.cells)]):
            raise _stray_quote(f"one at row {number} that joins cells")
        labels = [*filter(None, map(self._labels_as_row, split))]
        if len(split) > 1 and len(labels) > n_rows:
            self.spanning.append((number, n_rows, labels))

    def _labels_as_row(self, line: list[str]) -> set[str]:
        """What stands in the label's place if a score does in its own, from either end."""
        label, score, spare = self.places[0], self.values[0], len(line) - self.width
        is_bare = len(line) <= max(score, 1) or not line[score].strip()
        if self.wanted.label is None and spare < 0 and is_bare:
            return set()
        shifts = {0, spare} if self.wanted.label or spare > 0 else {0}
        return {
            line[label + shift].strip()
            for shift in shifts
            if 0 <= min(label, score) + shift <= max(label, score) + shift < len(line)
            and is_score(line[score + shift], self.wanted)
        }

    def check_quotes(self, batch: Batch) -> None:
        """A quoted cell may span lines, but not ones that each have a score and any label."""
        if self.wanted.label:
            labels = batch.cells[self.places[0]].unique()[:_MOST_LABELS].to_pylist()
            self.labels |= set(filter(None, map(str.strip, labels)))
        for number, n_rows, lines in self.spanning:
            n_labelled = sum(not self.labels.isdisjoint(labels) for labels in lines)
            if len(self.labels) < 2 or n_labelled > n_rows:
                raise _stray_quote(f"one at row {number} that takes in lines that look like rows")
        self.spanning.clear()

    def _check_width(self, number: int, row: list[str]) -> None:
        """Empty cells past the header's are harmless only if every row has them."""
        if len(row) == self.width:
            self._note_full_row()
        elif len(row) > self.width or self.separator == " ":
            is_cut = self.separator == "," and any(is_split(row, i) for i in self.values)
            if len(row) < self.width or is_cut or "".join(row[self.width :]).strip():
                raise self._wrong_width(number, row)
            if self.header[-1].strip():
                self.first_padded = self.first_padded or (number, row)
                if self.has_full_row:
                    raise self._wrong_width(number, row)

    def _note_full_row(self) -> None:
        self.has_full_row = True
        if self.first_padded:
            raise self._wrong_width(*self.first_padded)

    def _wrong_width(self, number: int, row: list[str]) -> InputError:
        return InputError(
            f"each row must have the header's {self.width} cells; got {len(row)} at row "
            f"{number}, too {'many' if len(row) > self.width else 'few'}: "
            f"{list_values([cell[:40] for cell in row])}. Put quotes around any value that is "
            f"empty or has {self.separator!r} in it, and check for a stray quote"
        )
