"""Tables of numbers as people save them: any separator, decimal commas, titles, headers and index columns.

Where two readings of a file are both plausible, it is refused with the way out.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_MISSING = r"(?i)#(n/a|div/0|value|ref|name|num|null|#+$)|(n/?a|null|none|-)$"
_SKIPPED = re.compile(r"[\s,;|]*$|\s*(%|//|#(?!N/A|DIV/0|VALUE|REF|NAME|NUM|NULL))")
_WHOLE = re.compile(r"[-+]?\d+$")
_ONE_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?\s*$")
_NOT_TWO_INTEGERS = re.compile(r"\s*-0,|.*,(0\d|\d{7})|.*[eE]|[^,]*$")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}$")
_INDEX_NAME = re.compile(
    r"(?i)(|unnamed: 0|index|idx|id|n|no\.?|row|sample|pattern|t|time|seconds)( ?[(\[_].*)?$"
)
_COMPLEX_PARTS = re.compile(r"(?i)(re|real),(im|imag|imaginary)$|i,q$")
_SAMPLE = 2000  # cells that decide the layout

Line = tuple[int, str]


def read_table(path: Path, column: str | None, length: int | None) -> np.ndarray:
    """The table in `path`, or one `column` by name or number. `length` is how many values are expected."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'")
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if not _SKIPPED.match(line)]
    del text
    last = next((line for _, line in reversed(lines) if re.search(r"\d", line)), None)
    if last is None:
        raise ValueError(f"{path} holds no table of numbers")
    table = _Table(path, lines, last, length)
    if column is not None:
        table.narrow_to(column)
    elif table.last - table.first > 1:
        table.first += table.has_index(length)
    names = ",".join(table.header[table.first : table.last])
    return table.values() @ [[1], [1j]] if _COMPLEX_PARTS.match(names) else table.values()


class _Table:
    def __init__(self, path: Path, lines: list[Line], last: str, length: int | None) -> None:
        """The `last` line with a number in it shows the layout, as the first may be a title."""
        self.path, self.separator = path, _separator(path, lines, last)
        self.width = len(self._cells(last))
        start = next((at for at, (_, line) in enumerate(lines) if not self._is_heading(line)), len(lines) - 1)
        start += self._is_numbered_header(lines[start:], length)
        self.lines, self.width = lines[start:], len(self._cells(lines[start][1]))
        header = self._cells(lines[start - 1][1]) if start else []
        # R leaves out the name of its index column.
        self.header = [""] * (len(header) == self.width - 1 > 1) + header
        self.header = self.header if len(self.header) == self.width else []
        # Spreadsheets pad with empty columns.
        rows = [self.header, *self._sample(self.lines)]
        filled = [at for row in rows for at, cell in enumerate(row[: self.width]) if cell] or [0]
        self.first, self.last = min(filled), max(filled) + 1
        self.end = self.last  # of a whole row, even once a column is picked

    def _cells(self, line: str) -> list[str]:
        if self.separator is None:
            return [cell.strip('"') for cell in re.sub(r"\s*([-+])\s+", r"\1", line).split()]
        if '"' in line:
            return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator))]
        return list(map(str.strip, line.split(self.separator)))

    def _sample(self, lines: list[Line]) -> list[list[str]]:
        return [self._cells(line) for _, line in lines[: max(5, _SAMPLE // self.width)]]

    def _is_heading(self, line: str) -> bool:
        """A title or a header, as against a first row with a mistake in it."""
        cells = self._cells(line)
        numbers = sum(_number(cell) is not None for cell in cells)
        words = [cell for cell in cells if cell and _number(cell) is None and not re.match(_MISSING, cell)]
        if len(cells) != self.width:
            return bool(words) and numbers <= max(3, len(words))
        return bool(words) and not numbers and not all(re.match(r"[-+.]?\d[^ :/]*$", word) for word in words)

    def _is_numbered_header(self, lines: list[Line], length: int | None) -> bool:
        """pandas names its columns 0, 1, 2, …"""
        cells = self._cells(lines[0][1])
        names = cells[1:] if _INDEX_NAME.match(cells[0]) else cells
        if len(lines) < 2 or not names or names != [str(number) for number in range(len(names))]:
            return False
        below = [cell for row in self._sample(lines[1:]) for cell in row]
        if len(names) < len(cells) or (len(names) > 1 and not all(map(_WHOLE.match, below))):
            return True
        if length in (len(lines), len(lines) - 1):
            return length == len(lines) - 1
        if len(names) > 3 and len(lines) > 3 and not {"0", "1"} >= set(below):
            doubt = True
        else:
            doubt = len(names) == 1 and len(lines) > 10 and not any(map(_WHOLE.match, below))
        if doubt:
            raise ValueError(
                f"{self.path}, line {lines[0][0]}: this may be pandas' header or the first row; "
                "delete it, or write its 0 as 0.0"
            )
        return len(names) > 3 and {"0", "1"} >= set(below)

    def has_index(self, length: int | None) -> bool:
        rows = [row for row in self._sample(self.lines) if len(row) == self.width]
        labels = [row[self.first] for row in rows]
        numbers = [_number(label) for label in labels]
        name = self.header[self.first] if self.header else None
        if name == "" or (
            all(number is None for number in numbers) and all(labels) and (name or len(rows) > 2)
        ):
            return True
        if name is not None and _INDEX_NAME.match(name) and None not in numbers:
            return bool(np.all(np.diff(np.real(np.array(numbers))) > 0))
        counts_from = [start for start in (0, 1) if labels == [str(start + at) for at in range(len(rows))]]
        has_fractions = not all(_WHOLE.match(cell) for row in rows for cell in row if cell)
        one_row_too_long = len(rows) == 1 and self.width - 1 == length
        if counts_from == [0] and has_fractions and (len(rows) > 2 or one_row_too_long):
            return True
        if counts_from and len(rows) > 4:
            raise ValueError(
                f"{self.path}: the first column counts the rows, and may be an index or data; "
                f"pick the data as {self.path}:2, or write that column's first value as {labels[0]}.0"
            )
        return False

    def values(self) -> np.ndarray:
        cells = [cell for row in self._sample(self.lines) for cell in row[self.first : self.last]]
        with_commas = [cell for cell in cells if "," in cell]
        mixes = any("." in cell for cell in cells)
        if with_commas and (mixes or (self.separator != ";" and all(map(_THOUSANDS.match, with_commas)))):
            raise ValueError(
                f"{self.path}: the comma in {with_commas[0]!r} may mark decimals or thousands; "
                "save the numbers with decimal points and no thousands separators"
            )
        return np.array(list(self._rows(bool(with_commas))))

    def _rows(self, decimal_commas: bool) -> Iterator[np.ndarray]:
        for number, line in self.lines:
            cells = self._cells(line)
            if len(cells) < self.end or any(cells[self.end :]):
                raise ValueError(
                    f"{self.path}, line {number}: it has {len(cells)} cells, but line {self.lines[0][0]} has "
                    f"{self.end}; give every row the same length, and start a remark with #"
                )
            cells = cells[self.first : self.last]
            try:
                row = np.array([cell.replace(",", ".") for cell in cells] if decimal_commas else cells, float)
            except ValueError:
                parsed = [_number(cell) if decimal_commas or "," not in cell else None for cell in cells]
                row = np.array([np.nan if value is None else value for value in parsed])
            if not np.isfinite(row).all():
                at = int(np.argmin(np.isfinite(row)))
                fault = f"{cells[at][:40]!r} is not a finite number" if cells[at] else "the cell is empty"
                raise ValueError(
                    f"{self.path}, line {number}, column {self.first + at + 1}: {fault}; "
                    "put a plain number there"
                )
            yield row

    def narrow_to(self, choice: str) -> None:
        is_number = choice.isdecimal() and 1 <= int(choice) <= self.end
        if not is_number and choice not in self.header:
            names = "".join(f"{name}, " for name in self.header[:9] if name)
            raise ValueError(f"{self.path} has no column {choice!r}; use {names}1 to {self.end}")
        self.first = int(choice) - 1 if is_number else self.header.index(choice)
        self.last = self.first + 1


def _number(cell: str) -> float | complex | None:
    plain = re.sub(r"\s*([-+])\s*", r"\1", cell.replace(",", ".").replace("−", "-")).replace("+-", "-")
    try:
        return (
            complex(re.sub(r"i(\)?)$", r"j\1", plain)) if re.search(r"[\d.][ij]\)?$", plain) else float(plain)
        )
    except ValueError:
        return None


def _separator(path: Path, lines: list[Line], last: str) -> str | None:
    """None stands for runs of white space."""
    last = re.sub(r'"[^"]*"', "0", last)
    for separator in ";\t|":
        if separator in last.strip(" "):
            return separator
    if re.search(r"\d\s+[-+]?\d", last) and not re.search(r",[-+ ]|:|\.\d*,", last):
        return None
    body = [line for _, line in lines[:_SAMPLE] if re.match(r'\s*"?[-+]?\d[^A-DF-Za-df-z]*$', line)]
    if body and all(map(_ONE_DECIMAL_COMMA.match, body)) and any("," in line for line in body):
        return _one_column_or_two(path, lines, body)
    return "," if "," in last else None


def _one_column_or_two(path: Path, lines: list[Line], body: list[str]) -> str:
    """Every line is like 12,5: one number with a decimal comma, or two integers."""
    start = [line for _, line in lines].index(body[0])
    header = lines[start - 1][1] if start else ""
    if header.startswith(","):
        return ","
    if any(_NOT_TWO_INTEGERS.match(line) for line in body):
        return ";"
    if re.search(r",\S", header):
        return ","
    raise ValueError(
        f"{path}, line {lines[start][0]}: {body[0].strip()!r} may be one number or two; "
        "write it with a decimal point, or with a semicolon between the two"
    )
