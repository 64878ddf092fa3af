"""Telling a file's format from its first bytes, and handing it to that format's reader."""

import io
import os
import re
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from xopen import xopen

from bayesroc.data.columns import list_values
from bayesroc.errors import InputError
from bayesroc.files.batch import Batch, Source, Wanted, progress
from bayesroc.files.columnar import feather_batches, parquet_batches
from bayesroc.files.delimited import delimited_batches
from bayesroc.files.layout import MAX_LINE
from bayesroc.files.records import record_batches
from bayesroc.files.statistical import READERS, statistical_batches

BLOCK = 2**21  # characters
_SIGNATURE_BYTES = 32  # enough for each of _FIRST_BYTES
_ZIP = b"PK\x03\x04"
_FIRST_BYTES = {
    "parquet": rb"PAR1\x15",
    "feather": rb"ARROW1\0\0",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "spss": rb"\$FL[23]@",
    "sas": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "old excel": rb"\xd0\xcf\x11\xe0",
}
# With a comment or a code fence above it too, so that the error is about JSON.
_JSON_START = re.compile(r'((#|//|```).*\n)?[\s\[]*{\s*"|\s*\[\s*\]\s*$')
# The formats that each option of reading is for.
_USES = {
    "encoding": ("csv", "jsonl", *READERS),
    "quotes": ("csv",),
    "separator": ("csv",),
    "sheet": ("excel",),
    "no_header": ("csv", "excel"),
}


@contextmanager
def readable(source: Source) -> Iterator[None]:
    """Turn a library's complaint about a file into one that says what to do."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"FILE must be {source.encoding or 'UTF-8'} text; got other bytes in {source.name}. "
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from error
    except Exception as error:  # each library has its own, and openpyxl lets any kind through
        raise InputError(
            f"FILE must be readable; got {source.name}, which is damaged or needs saving again as "
            f"CSV or Parquet: {error}"
        ) from error


def format_of(path: Path, source: Source) -> str | None:
    """None if the file is empty."""
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    if not start:
        return None
    kind = next((name for name, first in _FIRST_BYTES.items() if re.match(first, start)), None)
    if kind == "old excel":
        raise InputError(
            f"FILE must be saved as .xlsx or CSV; got an old or encrypted workbook, {source.name}"
        )
    if start.startswith(_ZIP) and zipfile.Path(path, "xl/workbook.xml").exists():
        kind = "excel"
    if known := source.format or kind:
        return known
    with closing(_blocks(path, source.encoding)) as blocks:
        text = next(blocks, None)
    if not text:
        return None
    return "jsonl" if _JSON_START.match(text) else "csv"


def file_batches(path: Path, source: Source, wanted: Wanted) -> Generator[Batch, None, None]:
    kind = source.format if wanted.is_part else format_of(path, source)
    if kind is None:
        raise InputError(f"FILE must have a header and rows; got nothing in {source.name}")
    for option, kinds in _USES.items():
        if getattr(source, option) and kind not in kinds:
            flag = "--" + option.replace("_", "-")
            raise InputError(f"{flag} is only for the formats {list(kinds)}; got {kind!r}")
    if kind == "csv":
        yield from delimited_batches(_blocks(path, source.encoding), source, wanted)
    elif kind == "jsonl":
        yield from record_batches(partial(_blocks, path, source.encoding), wanted)
    elif kind == "parquet":
        yield from parquet_batches(path, wanted)
    elif kind == "feather":
        yield from feather_batches(path, wanted)
    elif kind == "excel":
        from bayesroc.files.workbook import workbook_batches  # openpyxl is slow to import

        with path.open("rb") as file:
            yield from workbook_batches(file, source, wanted)
    else:
        yield from statistical_batches(path, kind, source.encoding, wanted)


def _blocks(path: Path, encoding: str | None) -> Generator[str, None, None]:
    """Whole lines, many at a time. An endless one is cut, for the format to refuse or join."""
    # Without its name, so that the first bytes give its compression and not the suffix.
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    with open(descriptor, "rb") as file, progress("Reading", path.stat().st_size, "B") as bar:
        is_zip = file.peek().startswith(_ZIP)
        content = _only_member(file) if is_zip else xopen(file, "rb", threads=0)
        try:
            text = io.TextIOWrapper(content, encoding or "utf-8-sig", newline="")
        except LookupError:
            raise InputError(
                f"--encoding must name one, such as cp1252; got {encoding!r}"
            ) from None
        while block := text.read(BLOCK):
            yield block + text.readline(MAX_LINE)
            bar.update(file.tell() - bar.n)


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    members = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
    if len(members) != 1:
        raise InputError(
            f"FILE must be an .xlsx workbook or a zip of one CSV file; got {list_values(members)}"
        )
    return archive.open(members[0])
