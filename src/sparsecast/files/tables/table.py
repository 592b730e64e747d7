"""From rows of cells to an array."""

import itertools
import re
from collections.abc import Callable, Iterator

import numpy as np

from ..source import FileError, Source
from .cells import Row, number
from .columns import Column, complex_pairs, data_columns, pick
from .header import column_names, is_numbered_header, split_preamble

_SAMPLE_CELLS, _SAMPLE_ROWS = 2000, 9  # the least that decide the layout
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}$")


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
        self._label, filled = label, (row for row in rows if any(row.cells))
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
        self.has_decimal_commas = self._has_decimal_commas(commas_are_decimal)

    def values(self, quickly: Callable[["Table"], np.ndarray | None] | None = None) -> np.ndarray:
        """`quickly` may offer the columns. Failing that, each row is converted here, to place any fault."""
        values = quickly(self) if quickly else None
        if values is None or not np.isfinite(values).all():
            values = np.array([self._numbers(row) for row in itertools.chain(self._sample, self._rest)])
        if pairs := complex_pairs(self._chosen):
            real, imaginary = map(list, zip(*pairs, strict=True))
            return values[:, real] + 1j * values[:, imaginary]
        return values

    def _count_rest(self) -> int:
        self._rest, copy = itertools.tee(self._rest)
        return sum(1 for _ in copy)

    def _has_decimal_commas(self, are_decimal: bool) -> bool:
        cells = [cell for column in self._chosen for cell in column.cells]
        with_commas, has_points = [cell for cell in cells if "," in cell], any("." in cell for cell in cells)
        if with_commas and (has_points or (not are_decimal and all(map(_THOUSANDS.match, with_commas)))):
            raise FileError(
                f"{self._label}: the comma in {with_commas[0][:40]!r} may mark decimals or thousands; "
                "save the numbers with decimal points and no thousands separators"
            )
        return bool(with_commas) or (are_decimal and not has_points)

    def _numbers(self, row: Row) -> np.ndarray:
        width = len(self._sample[0].cells)
        if len(row.cells) <= self.columns[-1] or any(number(cell) is not None for cell in row.cells[width:]):
            raise FileError(
                f"{self._label}, line {row.line}: it has {len(row.cells)} cells, but line {self.first_line} "
                f"has {width}; give every row the same length, and start a remark with #"
            )
        cells = [row.cells[at] for at in self.columns]
        try:
            values = np.array(
                [cell.replace(",", ".") for cell in cells] if self.has_decimal_commas else cells, float
            )
        except ValueError:
            parsed = [number(cell) if self.has_decimal_commas or "," not in cell else None for cell in cells]
            values = np.array([np.nan if value is None else value for value in parsed])
        if not np.isfinite(values).all():
            at = int(np.argmin(np.isfinite(values)))
            fault = f"{cells[at][:40]!r} is not a finite number" if cells[at] else "the cell is empty"
            raise FileError(
                f"{self._label}, line {row.line}, column {self.columns[at] + 1}: {fault}; "
                f"put a plain number there, or pick other columns as {self._label}:NUMBER"
            )
        return values
