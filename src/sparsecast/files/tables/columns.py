"""Which columns are readings, which are time or labels, and which pairs are one complex signal."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..source import FileError, Source
from .cells import is_whole, is_word, number

_UNIT = r"(\s*[(\[/].*|[ _]\D+)?$"
_ROW_NAME = re.compile(rf"(?i)(index|idx|id|no\.?|nr\.?|#|row|pattern){_UNIT}")
_TIME_NAME = re.compile(rf"(?i)(\w+[ _])?(time|timestamp|datetime|date|zeit|temps|tiempo|tijd){_UNIT}")
# These may also name a signal, so they count only over a column that rises steadily, or is first and rises.
_AXIS_NAME = re.compile(
    rf"(?i)[(\[]?(t|n|[mµμun]?s|sec|(milli|micro)?seconds?|millis|samples?|sequence|x_value|x-axis)[)\]]?{_UNIT}"
)
_SETTING_NAME = re.compile(r"(?i)(start|increment)$")  # Rigol heads empty columns with these
_REMARKS_NAME = re.compile(r"(?i)(comment|note|remark)s?$")
_REAL, _IMAGINARY = (
    re.compile(rf"(?<![a-z])({word})(?![a-z])") for word in ("real|re|i", "imaginary|imag|im|q")
)
_LONG_RISE = 8  # noise rises for so many rows once in 40,000 tables


@dataclass(eq=False)
class Column:
    at: int
    names: list[str]
    #: The first few cells.
    cells: list[str]

    def is_named(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.match(name) for pattern in patterns for name in self.names)

    @cached_property
    def steps(self) -> np.ndarray:
        """Between the real numbers, so that a gap hides nothing. NaN if most cells are not numbers."""
        values = [value for value in map(number, self.cells) if isinstance(value, float) and value < np.inf]
        return np.diff(values) if 2 * len(values) > len(self.cells) else np.array([np.nan])

    @property
    def rises(self) -> bool:
        """A coarse clock may repeat itself."""
        return bool(np.all(self.steps >= 0) and np.count_nonzero(self.steps) >= min(1, self.steps.size))

    @property
    def rises_steadily(self) -> bool:
        steps = self.steps
        if steps.size < 2 or not self.rises or np.count_nonzero(steps) < steps.size / 2:
            return False
        return len(self.cells) >= _LONG_RISE or bool(np.allclose(steps, steps[0], rtol=0.01, atol=0))

    @property
    def is_time(self) -> bool:
        return (self.is_named(_TIME_NAME) and self.rises) or (
            self.is_named(_AXIS_NAME) and self.rises_steadily
        )

    def counts_from(self, start: int) -> bool:
        return all(cell == str(count) for count, cell in enumerate(self.cells, start))

    @property
    def is_padding(self) -> bool:
        return not any(self.cells) and (
            not any(self.names) or self.is_named(_TIME_NAME, _AXIS_NAME, _SETTING_NAME)
        )

    @property
    def is_text(self) -> bool:
        if self.is_named(_REMARKS_NAME):
            return all(number(cell) is None for cell in self.cells)
        filled = filter(None, self.cells)
        return any(self.cells) and all(map(is_word, filled)) and (any(self.names) or len(self.cells) > 2)


def pick(label: str, columns: list[Column], choice: str) -> list[Column]:
    """By name, by number from 1, or by a range such as `2-5` or `2-`."""
    span = re.fullmatch(r"(\d+)(-(\d*))?", choice)
    if span:
        first, last = int(span[1]), int(span[3] or len(columns)) if span[2] else int(span[1])
        if 1 <= first <= last <= len(columns):
            return [column for column in columns[first - 1 : last] if not (span[2] and column.is_padding)]
    named = [column for column in columns if choice in column.names]
    if len(named) == 1:
        return named
    names = "".join(f"{column.names[0]!r}, " for column in columns[:9] if column.names and column.names[0])
    fault = "several columns named" if named else "no column"
    raise FileError(f"{label} has {fault} {choice!r}; use {names}1 to {len(columns)}, or a range such as 2-")


def data_columns(label: str, columns: list[Column], source: Source) -> list[Column]:
    """Without padding, text, an index and, unless the table is a matrix, time."""
    filled = [column for column in _past_settings(columns) if not column.is_padding]
    may_be_text = filled[:1] if source.matrix else filled
    kept = [column for column in filled if not (column.is_text and column in may_be_text)] or filled
    if not source.matrix:
        kept = [column for column in kept if not column.is_time] or kept[-1:]
    if len(kept) > 1 and _is_index(kept, source):
        kept = kept[1:]
    first = kept[0]
    if len(kept) == 1 or complex_pairs(kept):
        return kept
    if source.length is not None and len(kept) != source.length:
        is_unclear = first.is_named(_TIME_NAME, _ROW_NAME) or first.rises_steadily
    else:
        is_counter = first.counts_from(0) or first.counts_from(1)
        is_unclear = is_counter and first is filled[0] and len(first.cells) > 4 and not any(first.names)
    if is_unclear:
        raise FileError(
            f"{label}: column {first.at + 1} may be time, an index or data; leave it out with "
            f"{label}:{kept[1].at + 1}-, or keep it with {label}:{first.at + 1}-"
        )
    return kept


def complex_pairs(columns: list[Column]) -> list[tuple[int, int]]:
    """The places of each signal's real and imaginary parts, if all the columns pair up by name."""
    for names in zip(*(column.names for column in columns), strict=False):
        plain = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names]
        real, imaginary = (
            {part.sub("", name, count=1): at for at, name in enumerate(plain) if part.search(name)}
            for part in (_REAL, _IMAGINARY)
        )
        pairs = [(at, imaginary[stem]) for stem, at in real.items() if stem in imaginary]
        if sorted(at for pair in pairs for at in pair) == list(range(len(columns))):
            return pairs
    return []


def _past_settings(columns: list[Column]) -> list[Column]:
    """Tektronix lists its settings to the left of the first rows, with an empty column between."""
    for gap, column in enumerate(columns[:-1]):
        if column.cells[-1]:
            break
        if column.is_padding and columns[0].is_text and any(own.cells[-1] for own in columns[gap:]):
            return columns[gap:]
    return columns


def _is_index(columns: list[Column], source: Source) -> bool:
    first, *others = columns
    if first.names and first.names[0] in ("", "Unnamed: 0") and all(other.names[0] for other in others):
        return True
    if source.matrix:
        return first.is_named(_ROW_NAME) and bool(np.all(first.steps == 1))
    if first.is_named(_ROW_NAME, _AXIS_NAME) and first.rises:
        return True
    has_fractions = not all(is_whole(cell) for other in others for cell in other.cells if cell)
    is_one_row_too_long = len(first.cells) == 1 and len(others) == source.length
    return first.counts_from(0) and has_fractions and (len(first.cells) > 2 or is_one_row_too_long)
