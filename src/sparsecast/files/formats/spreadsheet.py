"""Excel's workbooks, on openpyxl. A formula counts as its saved result."""

import itertools
import math
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import openpyxl

from ..atomic import replacing
from ..output import Output
from ..source import FileError, Source
from ..tables import Row, Table, number

_MAX_ROWS, _MAX_COLUMNS = 2**20, 2**14
_HEAD = 1000  # rows, among which a sheet's table must start


def read(source: Source) -> np.ndarray:
    """The part is `sheet`, `sheet:columns` or, where one sheet holds numbers, `columns`."""
    with zipfile.ZipFile(source.path) as archive:
        source.require_text_size(sum(member.file_size for member in archive.infolist()))
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # of styles and extensions
        closing(openpyxl.load_workbook(source.path, read_only=True, data_only=True)) as book,
    ):
        names = [sheet.title for sheet in book.worksheets if _holds_numbers(sheet)]
        name, _, columns = (source.part or "").partition(":")  # a sheet's name has no colon
        if name not in names and len(names) == 1 and not columns:
            name, columns = names[0], name
        name = replace(source, part=name or None).choose(names, "sheet")
        rows = _rows(book[name])
        head = list(itertools.islice(rows, _HEAD))
        _require_results(source, name, head)
        width = max(len(row.cells) for row in head)  # a row may be stored without its last empty cells
        head = [_padded(row, width) for row in head]
        rows = (_padded(row, width) for row in rows)
        last = next(row for row in reversed(head) if _has_a_number(row))
        label = f"{source.path}:{name}" if len(names) > 1 else str(source.path)
        table = Table(replace(source, part=columns or None), label, itertools.chain(head, rows), last.cells)
        return table.values()


def write(output: Output) -> None:
    if output.shape[0] > _MAX_ROWS or math.prod(output.shape[1:]) > _MAX_COLUMNS:
        raise output.refusal(
            f"a sheet holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns; use .csv or .npy"
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(output.name)
    for row in output.rows():
        sheet.append(row)
    with replacing(output.path) as file:
        book.save(file)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield Row(line, [_text(value) for value in values])


def _require_results(source: Source, name: str, head: list[Row]) -> None:
    """A formula that a program wrote has no result yet, and a column of them would pass for an empty one.

    One with `""` in it may be empty on purpose.
    """
    if all(all(row.cells) for row in head):
        return
    with closing(openpyxl.load_workbook(source.path, read_only=True)) as book:
        for row, typed in zip(head, _rows(book[name]), strict=False):
            pairs = zip(row.cells, typed.cells, strict=False)
            if any(own.startswith("=") and '""' not in own and not cell for cell, own in pairs):
                raise FileError(
                    f"{source.path}, line {row.line}: a formula has no saved result; "
                    "open the workbook in a spreadsheet and save it again"
                )


def _padded(row: Row, width: int) -> Row:
    return Row(row.line, row.cells + [""] * (width - len(row.cells)))


def _text(value: Any) -> str:
    return "" if value is None else str(int(value) if isinstance(value, bool) else value).strip()


def _has_a_number(row: Row) -> bool:
    return any(number(cell) is not None for cell in row.cells)


def _holds_numbers(sheet: Any) -> bool:
    return any(map(_has_a_number, itertools.islice(_rows(sheet), _HEAD)))
