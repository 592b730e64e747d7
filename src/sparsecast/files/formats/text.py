"""Delimited text: charset-normalizer decodes it, and the csv module or, when it is long, pandas splits it."""

import csv
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from ..atomic import replacing
from ..output import Output
from ..source import FileError, Source
from ..tables import Row, Table, is_summary

# Left free, the detector takes a short file with one µ or − in it for Chinese or Russian.
_UNICODE = ["utf_8", "utf_16", "utf_32"]
_HEAD = 2**16  # characters that show the encoding and the layout
_LONG = 2**22  # bytes, from which pandas repays the time that it takes to import

_REMARK = re.compile(r"\s*(%|//|```|>>>|\x1a|#(?!N/A|DIV/0|VALUE|REF|NAME|NUM|NULL))")
# A unit in brackets stays with its name, and a no-break space between thousands with its number.
_SPACES = re.compile(r'"[^"]*"|\S+(?:\s+[(\[][^\d+-]\S*)?', re.ASCII)
_ONE_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d[\d\xa0\u202f]*(,\d+)?([eE][-+]?\d+)?\s*$")
_NOT_TWO_INTEGERS = re.compile(r"\s*-0,|.*,(0\d|\d{7})|.*[eE\xa0\u202f]|[^,]*$")


def read(source: Source) -> np.ndarray:
    path = source.path
    source.require_text_size(size := path.stat().st_size)
    encoding = _encoding(source)
    with path.open(encoding=encoding, errors="replace") as file:
        head = [*file.readlines(_HEAD), *itertools.islice(file, 5)]
        while not (lines := [line for line in head if re.search(r"\d", line) and not _REMARK.match(line)]):
            if not (more := file.readlines(_HEAD)):
                raise FileError(f"{path} holds no table of numbers")
            head += more
        if "\0" in lines[-1]:
            raise FileError(f"{path} is binary, or UTF-16 with no byte-order mark; save it as 'CSV UTF-8'")
        separator = _separator(source, head, lines[-1])  # the first lines may be titles
        rows = _rows(itertools.chain(head, file), separator)
        table = Table(
            source, str(path), rows, _cells(lines[-1], separator), commas_are_decimal=separator == ";"
        )
        return table.values(partial(_by_pandas, source, encoding, separator) if size > _LONG else None)


def write(output: Output) -> None:
    separator = {".csv": ",", ".tsv": "\t", ".lvm": "\t"}.get(output.path.suffix.lower(), " ")
    with replacing(output.path) as file:
        file.writelines(f"{separator.join(map(str, row))}\n".encode() for row in output.rows())


def _encoding(source: Source) -> str:
    from charset_normalizer import from_bytes

    with source.path.open("rb") as file:
        start = file.read(_HEAD) + file.readline()
    start += bytes(-len(start) % 4)  # completes the last line break in UTF-16 or UTF-32
    match = from_bytes(start, cp_isolation=_UNICODE, threshold=np.inf, preemptive_behaviour=False).best()
    return "cp1252" if match is None else match.encoding.replace("utf_8", "utf_8_sig")


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        line = re.sub(r"\s*([-+])\s+", r"\1", line) if "+ " in line or "- " in line else line  # 3 + 4i
        return [cell.strip('"').strip() for cell in _SPACES.findall(line)]
    return list(map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))


def _rows(lines: Iterable[str], separator: str | None) -> Iterator[Row]:
    for at, line in enumerate(lines, 1):
        remark = _REMARK.match(line)
        yield Row(at, _cells(line[remark.end() :] if remark else line, separator), bool(remark))


def _by_pandas(source: Source, encoding: str, separator: str | None, table: Table) -> np.ndarray | None:
    """The table's columns, or None if they are not all plain numbers."""
    import pandas

    try:
        with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
            frame = pandas.read_csv(
                source.path, sep=separator or r"\s+", decimal=table.notation.decimal,
                encoding=encoding, header=None, skiprows=table.first_line - 1,
                dtype=dict.fromkeys(table.columns, float),
            )  # fmt: skip
    except ValueError:
        return None
    return None if is_summary(str(frame.iloc[-1, 0])) else frame.iloc[:, table.columns].to_numpy(copy=True)


def _separator(source: Source, lines: list[str], last: str) -> str | None:
    """None stands for runs of white space. Neither csv's sniffer nor pandas' knows of decimal commas."""
    last = re.sub(r'"[^"]*"', "0", last)
    for separator in ";\t|":
        if separator in last:
            return separator
    if re.search(r"\d +[-+]?\d", last) and not re.search(r",[-+ ]|:|\.\d*,", last):
        return None
    body = [line for line in lines if re.match(r'\s*"?[-+]?\d[^A-DF-Za-df-z]*$', line)]
    if body and all(map(_ONE_DECIMAL_COMMA.match, body)) and any("," in line for line in body):
        return _one_column_or_two(source, lines, body)
    return "," if "," in last else None


def _one_column_or_two(source: Source, lines: list[str], body: list[str]) -> str:
    """Every line is like 12,5: one number with a decimal comma, or two integers."""
    start = lines.index(body[0])
    header = next((line for line in reversed(lines[:start]) if line.strip()), "")
    if header.startswith(","):
        return ","
    if any(_NOT_TWO_INTEGERS.match(line) for line in body):
        return ";"
    if source.matrix or re.search(r",\S", header):  # a matrix of one column would be of no use
        return ","
    raise FileError(
        f"{source.path}, line {start + 1}: {body[0].strip()!r} may be one number or two; "
        "write it with a decimal point, or with a semicolon between the two"
    )
