"""Where a table starts, below titles, settings and headers, and what its columns are called."""

import re
from collections.abc import Callable, Iterator

from ..source import FileError
from .cells import Row, is_whole, is_word, number


def split_preamble(rows: Iterator[Row], last: list[str]) -> tuple[list[Row], list[Row]]:
    """The rows above the table, and those of its rows that had to be looked at. `last` is like its rows."""
    lead = next(at for at, cell in enumerate(last) if cell)
    has_labels = last[lead][0].isalpha()
    above: list[Row] = []
    settings: list[Row] = []
    for row in rows:
        if not (row.is_remark or _is_heading(row.cells, last)):
            first = next((cell for cell in row.cells if cell), "")
            if has_labels or not _is_a_settings_name(first) or _is_beside(row.cells, lead):
                # Instruments write many lines of settings. Just one, under a header, is a mistaken row.
                if settings == above[-1:] and len(above) == 2 and len(above[1].cells) == len(last):
                    return above[:1], [above[1], row]
                return above, [row]
            settings.append(row)
        above.append(row)
    return above[:-1], above[-1:]


def column_names(above: list[Row], width: int) -> list[list[str]]:
    """Each column's names. Units often have a line of their own, and NumPy writes its header as a remark."""
    lines = [row.cells for row in above if not row.is_remark][-2:]
    if not lines:
        lines = [row.cells for row in above[-1:] if len(row.cells) == width]
    if lines and len(lines[-1]) == width - 1 > 1:  # R leaves out the name of its index column
        lines = [["row", *lines[-1]]]
    headers = [cells for cells in reversed(lines) if len(cells) >= width and any(cells[width > 1 : width])]
    return [[cells[at] for cells in headers] for at in range(width)]


def is_numbered_header(label: str, sample: list[Row], length: int | None, count: Callable[[], int]) -> bool:
    """Whether the first row is pandas' names 0, 1, 2, … `count` gives the number of rows, with that one."""
    cells = sample[0].cells
    names = cells if cells[0] else cells[1:]
    if len(sample) < 2 or not names or names != [str(at) for at in range(len(names))]:
        return False
    below = [cell for row in sample[1:] for cell in row.cells]
    if len(names) < len(cells) or (len(names) > 1 and not all(map(is_whole, below))):
        return True
    if length is not None and length in (count(), count() - 1):
        return length == count() - 1
    is_masks = {"0", "1"} >= set(below)
    if (len(names) > 3 and len(sample) > 3 and not is_masks) or (
        len(names) == 1 and len(sample) > 10 and not any(map(is_whole, below))
    ):
        raise FileError(
            f"{label}, line {sample[0].line}: this may be pandas' header or the first row; "
            "delete it, or write its 0 as 0.0"
        )
    return len(names) > 3 and is_masks


def _is_heading(cells: list[str], last: list[str]) -> bool:
    """A title or a header, as against a first row with a mistake or a note in it."""
    words = sum(is_word(cell) or bool(re.match(r"\d+ \w\w", cell)) for cell in cells)  # as in "3 runs"
    if not words or (len(cells) == len(last) and any(map(_are_alike, cells, last, strict=True))):
        return False
    numbers, usual = (
        [at for at, cell in enumerate(row) if number(cell) is not None] for row in (cells, last)
    )
    if len(cells) == len(last) or (numbers == usual and len(usual) > 1):
        return not numbers
    return len(numbers) <= max(3, words)


def _are_alike(cell: str, other: str) -> bool:
    """Labels that differ only in their digits, such as two dates."""
    pattern, count = re.subn(r"\d+", "0", cell)
    return count > 0 and is_word(cell) and pattern == re.sub(r"\d+", "0", other)


def _is_a_settings_name(cell: str) -> bool:
    return cell[:1].isalpha() and is_word(cell) and not re.search(r"[.,]\d", cell)


def _is_beside(cells: list[str], lead: int) -> bool:
    """Whether the text is to the left of the table, where Tektronix puts its settings."""
    return 0 < lead < len(cells) and not cells[lead - 1] and number(cells[lead]) is not None
