"""How a table spells its numbers: the decimal mark, thousands separators and units."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..source import FileError
from .cells import AMBIGUOUS, grouped, is_whole, number
from .columns import Column

_WITH_UNIT = re.compile(r"\W*[\d.,]+([eE][-+]?\d+)?\s*(?P<unit>(?![ijIJeE]$)[^\W\d]+(/[^\W\d]+)?|%|°[CF])$")
_SI_UNIT = re.compile(r"([pnµμumkMG]?)(V|A|W|Ω|Ohm|Hz|Pa)$")
_OTHER_MARK = {",": ".", ".": ","}


@dataclass(frozen=True)
class Notation:
    decimal: str
    #: Some cell, such as 1,234.5, shows that thousands are set apart.
    has_thousands: bool
    #: What follows every number of each column.
    units: list[str]

    @classmethod
    def learn(cls, label: str, columns: list[Column], commas_are_decimal: bool) -> Notation:
        """From the first rows. `commas_are_decimal` if cells are parted by semicolons."""
        units = [_unit(column) for column in columns]
        cells = [
            cell.removesuffix(unit).strip()
            for column, unit in zip(columns, units, strict=True)
            for cell in column.cells
        ]
        proofs = [match for match in map(grouped, cells) if match]
        commas, points = ([cell for cell in cells if mark in cell and not grouped(cell)] for mark in ",.")
        stated = {match["decimal"] or _OTHER_MARK.get(match["mark"], "") for match in proofs}
        if any(stated):
            return cls(max(stated), True, units)
        # Where the decimal mark is a comma, whole numbers are written as 829 and 2.534.
        may_be_thousands = len(points) > 2 and all(map(AMBIGUOUS.match, points)) and any(map(is_whole, cells))
        if commas and (points or (not commas_are_decimal and all(map(AMBIGUOUS.match, commas)))):
            doubt = f"the comma in {commas[0][:40]!r}"
        elif commas_are_decimal and may_be_thousands:
            doubt = f"the point in {points[0]!r}"
        else:
            return cls("," if commas or (commas_are_decimal and not points) else ".", bool(proofs), units)
        raise FileError(
            f"{label}: {doubt} may mark decimals or thousands; "
            "save the numbers with commas between them, decimal points and no thousands separators"
        )

    @property
    def is_plain(self) -> bool:
        return not (self.has_thousands or any(self.units))

    def values(self, cells: list[str]) -> np.ndarray:
        """One row, with NaN for each cell that is not a number."""
        if self.decimal == "." and self.is_plain:
            with suppress(ValueError):
                return np.array(cells, float)
        values = map(self._value, cells, self.units, strict=False)
        return np.array([np.nan if value is None else value for value in values])

    def _value(self, cell: str, unit: str) -> float | complex | None:
        cell = cell.removesuffix(unit).strip()
        other = _OTHER_MARK[self.decimal]
        if other in cell and AMBIGUOUS.match(cell):
            return number(cell.replace(other, "")) if self.has_thousands else None
        if other not in cell:
            return number(cell.replace(",", "."))
        return number(cell) if other == "." or grouped(cell) else None


def require_one_unit(label: str, columns: list[Column]) -> None:
    """A meter that changes its range writes V on one line and mV on the next."""
    for column in columns:
        units = {match.groups() for match in map(_SI_UNIT.match, column.cells) if match}
        if len(units) > len({name for _, name in units}):
            found = " and ".join(sorted(map("".join, units)))
            raise FileError(f"{label}: column {column.at + 1} mixes {found}; convert the numbers to one unit")


def _unit(column: Column) -> str:
    """The first number's. A number in any other is then refused."""
    match = _WITH_UNIT.match(column.cells[0])
    is_usual = match and 2 * sum(cell.endswith(match["unit"]) for cell in column.cells) > len(column.cells)
    return match["unit"] if match and is_usual and len(column.cells) > 1 else ""
