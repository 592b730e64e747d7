"""From rows of cells to an array."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from ..source import FileError, Source
from .cells import Row, is_missing, is_summary, is_word, number
from .columns import Column, complex_pairs, data_columns, pick
from .header import column_names, is_numbered_header, split_preamble
from .notation import Notation, require_one_unit

_SAMPLE_CELLS, _SAMPLE_ROWS = 2000, 9  # the least that decide the layout


class Table:
    """The layout, which is learned from the first rows.

    Args:
        source: Its part, if any, picks columns.
        label: What messages call the table.
        rows: All the rows, which are gone through once.
        last: The cells of a row well below any titles.
        commas_are_decimal: Whether a comma in a cell cannot be a thousands separator.
    """

    def __init__(
        self,
        source: Source,
        label: str,
        rows: Iterator[Row],
        last: list[str],
        commas_are_decimal: bool = False,
    ) -> None:
        self._label, self._length, self._may_miss = label, source.length, source.missing
        filled = _with_blanks(rows, len(last)) if source.missing else (row for row in rows if any(row.cells))
        above, sample = split_preamble(filled, last)
        self._rest: Iterator[Row] = (row for row in filled if not row.is_remark)
        sample += itertools.islice(self._rest, max(_SAMPLE_ROWS, _SAMPLE_CELLS // len(last)))
        if is_numbered_header(label, sample, source.length, lambda: len(sample) + self._count_rest()):
            above.append(sample.pop(0))
        self._sample, self.first_line = sample, sample[0].line

        width = len(sample[0].cells)
        cells = itertools.zip_longest(*(row.cells for row in sample), fillvalue="")
        names = column_names(above, width)
        columns = [Column(at, own, list(next(cells))) for at, own in enumerate(names)]
        self._chosen = (
            data_columns(label, columns, source) if source.part is None else pick(label, columns, source.part)
        )
        self.columns = [column.at for column in self._chosen]
        self.notation = Notation.learn(label, self._chosen, commas_are_decimal)
        if source.part is None:
            require_one_unit(label, columns)

    def values(self, quickly: Callable[[Table], np.ndarray | None] | None = None) -> np.ndarray:
        """`quickly` may offer the columns. Failing that, each row is converted here, to place any fault."""
        values = quickly(self) if quickly and self.notation.is_plain and not self._may_miss else None
        if values is None or not np.isfinite(values).all():
            values = np.array([self._numbers(row) for row in itertools.chain(self._sample, self._rest)])
        if (
            self._sample[0].cells == [""] and len(values) != self._length
        ):  # a wrong guess would shift them all
            raise FileError(
                f"{self._label}, line {self.first_line}: this may be a missing reading or a mere gap; "
                "write NaN there, or delete the line"
            )
        if pairs := complex_pairs(self._chosen):
            real, imaginary = map(list, zip(*pairs, strict=True))
            return values[:, real] + 1j * values[:, imaginary]
        return values

    def _count_rest(self) -> int:
        self._rest, copy = itertools.tee(self._rest)
        return sum(1 for _ in copy)

    def _numbers(self, row: Row) -> np.ndarray:
        width = len(self._sample[0].cells)
        if len(row.cells) <= self.columns[-1] or any(number(cell) is not None for cell in row.cells[width:]):
            raise FileError(
                f"{self._label}, line {row.line}: it has {len(row.cells)} cells, but line {self.first_line} "
                f"has {width}; give every row the same length, and start a remark with #"
            )
        if is_summary(row.cells[0]):
            raise FileError(
                f"{self._label}, line {row.line}: {row.cells[0]!r} is no reading; delete this row"
            )
        cells = [row.cells[at] for at in self.columns]
        values = self.notation.values(cells)
        is_sound = np.isfinite(values) | (self._may_miss and [is_missing(cell) for cell in cells])
        if not is_sound.all():
            at = int(np.argmin(is_sound))
            fault = f"{cells[at][:40]!r} is not a finite number" if cells[at] else "the cell is empty"
            raise FileError(
                f"{self._label}, line {row.line}, column {self.columns[at] + 1}: {fault}; "
                f"put a plain number there, or pick other columns as {self._label}:NUMBER"
                + "; or add --missing to leave such readings out"
                * (self._length is not None and is_missing(cells[at]))
            )
        return values


def _with_blanks(rows: Iterator[Row], width: int) -> Iterator[Row]:
    """An empty row as wide as the table is a missing reading, unless a heading or nothing follows it."""
    blanks: list[Row] = []
    for row in rows:
        if any(row.cells):
            is_heading = row.is_remark or all(map(is_word, filter(None, row.cells)))
            yield from [row] if is_heading else [*blanks, row]
            blanks = blanks if row.is_remark else []
        elif max(len(row.cells), 1) >= width and not row.is_remark:
            blanks.append(Row(row.line, [""] * width))
