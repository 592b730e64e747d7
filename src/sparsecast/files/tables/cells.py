"""What one cell holds."""

import re
from typing import NamedTuple

_MISSING = re.compile(r"(?i)#(n/a|div/0|value|ref|name|num|null|#+$)|(n/?a|null|none|-)$")
_MISTYPED = re.compile(r"\W*\d+([.,'’\s]\d{3})*([.,]\d+)?([eE][-+]?\d+)?\D*$")  # as in $1,200 or 1.5 V
_PLAIN_MARKS = str.maketrans(",．−–－＋IJ", "..---+ij")
_ACCOUNTANTS_MINUS = re.compile(r"^\((\d+[.,]\d+)\)$|^(\d+[.,]\d+)-$")  # (1) is rather a column's label
_GROUPED = re.compile(
    r"[-+−]?[1-9]\d{0,2}(?P<mark>[.,'’\xa0\u202f])\d{3}((?P=mark)\d{3})*((?!(?P=mark))(?P<decimal>[.,])\d+)?$"
)
#: 1,234 and 1.234 are each a fraction in some countries and a whole number in others.
AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}$")


class Row(NamedTuple):
    line: int
    cells: list[str]
    is_remark: bool = False


def number(cell: str) -> float | complex | None:
    """The value of `1.5`, `1,5`, `−2`, `1D3`, `1,234.5` or `3 + 4i`, and None for anything else."""
    try:
        return float(cell)
    except ValueError:
        cell = _ACCOUNTANTS_MINUS.sub(r"-\1\2", cell)
        if match := grouped(cell):
            cell = cell.replace(match["mark"], "")
        plain = re.sub(r"\s*([-+])\s*", r"\1", cell.translate(_PLAIN_MARKS)).replace("+-", "-")
    try:
        if re.search(r"[\d.][ij]\)?$", plain):
            return complex(re.sub(r"i(\)?)$", r"j\1", plain))
        return float(re.sub(r"(?<=[\d.])[dD]", "e", plain))
    except ValueError:
        return None


def grouped(cell: str) -> re.Match[str] | None:
    """The marks of a number whose thousands are set apart beyond doubt."""
    return None if AMBIGUOUS.match(cell) else _GROUPED.match(cell)


def is_word(cell: str) -> bool:
    """Text such as a name or a date, as against a number, a mistyped number or a mark for a missing one."""
    return bool(cell) and number(cell) is None and not (_MISSING.match(cell) or _MISTYPED.match(cell))


def is_missing(cell: str) -> bool:
    return cell.lower().lstrip("+-") in ("", "nan") or bool(_MISSING.match(cell))


def is_summary(label: str) -> bool:
    """The label of a row that a spreadsheet adds below the data."""
    return label.lower().rstrip(":") in ("total", "grand total", "sum", "summe", "mean", "average")


def is_whole(cell: str) -> bool:
    return cell.lstrip("+-").isdecimal()
