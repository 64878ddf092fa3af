"""Reading a file with one 2x2 table in each row."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from bayesroc.data.counts import Counts
from bayesroc.data.groups import MAX_GROUPS
from bayesroc.errors import InputError
from bayesroc.files.batch import Source, Wanted
from bayesroc.files.parsing import NumberReader, as_texts
from bayesroc.files.reading import read_batches


def read_tables(source: Source, columns: Mapping[str, str], study: str | None) -> Counts:
    """`columns` maps the arguments of `Counts.from_confusion` to the file's."""
    wanted = [*columns.values()]
    if study:
        wanted.append(study)
    if len({*wanted}) < len(wanted):
        raise InputError(f"each of the columns must be another one; got {', '.join(wanted)}")
    reader, names = NumberReader([*columns.values()], source.decimal), []
    cells: dict[str, list[Any]] = {name: [] for name in columns}
    for batch in read_batches(source, Wanted(wanted)):
        numbers = reader.read(batch)
        for name, column in columns.items():
            is_count = (numbers[column] >= 0) & (numbers[column] % 1 == 0)
            if not is_count.all():
                got = batch.describe_cell(column, int(is_count.argmin()))
                raise InputError(f"column {column!r} must hold counts of cases; got {got}")
            cells[name] += numbers[column].tolist()
        if study:
            codes, texts = as_texts(study, batch.columns[study])
            names += [texts[code] or None for code in codes]
        if len(cells["tp"]) > MAX_GROUPS:
            raise InputError(
                f"FILE must have a row for each of up to {MAX_GROUPS} studies; got more"
            )
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise InputError(
            f"FILE must have one row for each study; got several for {repeated[0]!r}. If they are "
            "of several tests, pick one with --where COL=VALUE"
        )
    numbered = range(1, len(cells["tp"]) + 1)
    return Counts.from_confusion(**cells, groups=names if study else numbered)  # type: ignore[arg-type]
